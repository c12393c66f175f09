//! Each library behind the same two calls. AES-GCM's key schedule is made once, outside the
//! timing; AEGIS has none to make, and initializes in every call.

use crate::cipher::{Backend, Cipher, Engine};
use crate::race::{Contender, Work};

pub const LIBAEGIS: &str = "libaegis";
/// aegisx on the best backend.
pub const BATCH: &str = "a batch";
pub const LIMIT: &str = "AES limit";
pub const GCM: &str = "AES-128-GCM";
pub const SOFT_GCM: &str = "aes-gcm in software";

const KEY: [u8; 32] = [1; 32];
const NONCE: [u8; 32] = [2; 32];

pub fn all(engines: &[Engine]) -> Vec<Contender> {
    let mut all = Vec::new();
    for cipher in Cipher::ALL {
        all.push(libaegis(cipher));
        all.extend(engines.iter().map(|&engine| aegisx(engine, cipher)));
        let best = |library: &str, work| Contender {
            library: library.into(),
            cipher: cipher.to_string(),
            work,
        };
        all.push(best(BATCH, Work::Batch(engines[0], cipher)));
        if engines[0].backend() != Backend::Soft {
            all.push(best(LIMIT, Work::Limit(engines[0], cipher)));
        }
    }
    #[cfg(feature = "rivals")]
    all.extend([gcm::openssl(), gcm::aws_lc(), gcm::software()]);
    all
}

fn aegisx(engine: Engine, cipher: Cipher) -> Contender {
    let (key, nonce) = (&KEY[..cipher.key_len()], &NONCE[..cipher.key_len()]);
    Contender {
        library: engine.backend().to_string(),
        cipher: cipher.to_string(),
        work: Work::Single {
            seal: Box::new(move |data| engine.seal(cipher, key, nonce, &[], data)),
            open: Box::new(move |data, tag| {
                engine.open(cipher, key, nonce, &[], data, tag).is_ok()
            }),
        },
    }
}

fn libaegis(cipher: Cipher) -> Contender {
    macro_rules! contender {
        ($aead:ty) => {{
            let (key, nonce) = (KEY.first_chunk().unwrap(), NONCE.first_chunk().unwrap());
            let aead = <$aead>::new(key, nonce);
            Contender {
                library: LIBAEGIS.into(),
                cipher: cipher.to_string(),
                work: Work::Single {
                    seal: Box::new(move |data| aead.encrypt_in_place(data, &[])),
                    open: Box::new(move |data, tag| aead.decrypt_in_place(data, tag, &[]).is_ok()),
                },
            }
        }};
    }
    match cipher {
        Cipher::Aegis128L => contender!(aegis::aegis128l::Aegis128L<32>),
        Cipher::Aegis128X2 => contender!(aegis::aegis128x2::Aegis128X2<32>),
        Cipher::Aegis128X4 => contender!(aegis::aegis128x4::Aegis128X4<32>),
        Cipher::Aegis256 => contender!(aegis::aegis256::Aegis256<32>),
        Cipher::Aegis256X2 => contender!(aegis::aegis256x2::Aegis256X2<32>),
        Cipher::Aegis256X4 => contender!(aegis::aegis256x4::Aegis256X4<32>),
    }
}

#[cfg(feature = "rivals")]
mod gcm {
    use std::cell::RefCell;

    use super::{GCM, SOFT_GCM};
    use crate::race::{Contender, Tag, Work};

    const KEY: [u8; 16] = [1; 16];
    const NONCE: [u8; 12] = [2; 12];
    const TAG_LEN: usize = 16;

    fn widen(short: &[u8]) -> Tag {
        let mut tag = Tag::default();
        tag[..TAG_LEN].copy_from_slice(short);
        tag
    }

    pub fn openssl() -> Contender {
        use openssl::{cipher::Cipher, cipher_ctx::CipherCtx};

        let keyed = || {
            let mut context = CipherCtx::new().unwrap();
            let cipher = Some(Cipher::aes_128_gcm());
            context.encrypt_init(cipher, Some(&KEY), None).unwrap();
            RefCell::new(context)
        };
        let (sealer, opener) = (keyed(), keyed());
        let version: Vec<_> = openssl::version::version().split(' ').take(2).collect();
        Contender {
            library: version.join(" "),
            cipher: GCM.into(),
            work: Work::Single {
                seal: Box::new(move |data| {
                    let mut context = sealer.borrow_mut();
                    context.encrypt_init(None, None, Some(&NONCE)).unwrap();
                    context.cipher_update_inplace(data, data.len()).unwrap();
                    context.cipher_final(&mut []).unwrap();
                    let mut tag = Tag::default();
                    context.tag(&mut tag[..TAG_LEN]).unwrap();
                    tag
                }),
                open: Box::new(move |data, tag| {
                    let mut context = opener.borrow_mut();
                    context.decrypt_init(None, None, Some(&NONCE)).unwrap();
                    context.cipher_update_inplace(data, data.len()).unwrap();
                    context.set_tag(&tag[..TAG_LEN]).unwrap();
                    context.cipher_final(&mut []).is_ok()
                }),
            },
        }
    }

    pub fn aws_lc() -> Contender {
        use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

        let keyed = || LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &KEY).unwrap());
        let (sealer, opener) = (keyed(), keyed());
        let nonce = || Nonce::assume_unique_for_key(NONCE);
        Contender {
            library: "aws-lc-rs".into(),
            cipher: GCM.into(),
            work: Work::Single {
                seal: Box::new(move |data| {
                    let tag = sealer.seal_in_place_separate_tag(nonce(), Aad::empty(), data);
                    widen(tag.unwrap().as_ref())
                }),
                open: Box::new(move |data, tag| {
                    let tag = &tag[..TAG_LEN];
                    let opened =
                        opener.open_in_place_separate_tag(nonce(), Aad::empty(), tag, data);
                    opened.is_ok()
                }),
            },
        }
    }

    pub fn software() -> Contender {
        use aes_gcm::{AeadInOut, Aes128Gcm, KeyInit};

        let forced = cfg!(all(aes_backend = "soft", polyval_backend = "soft"));
        assert!(forced, "aes-gcm was not forced to software: use ciphers.sh");
        let (sealer, opener) = (Aes128Gcm::new(&KEY.into()), Aes128Gcm::new(&KEY.into()));
        Contender {
            library: SOFT_GCM.into(),
            cipher: GCM.into(),
            work: Work::Single {
                seal: Box::new(move |data| {
                    let tag = sealer.encrypt_inout_detached(&NONCE.into(), &[], data.into());
                    widen(&tag.unwrap())
                }),
                open: Box::new(move |data, tag| {
                    let tag = tag[..TAG_LEN].try_into().unwrap();
                    let opened =
                        opener.decrypt_inout_detached(&NONCE.into(), &[], data.into(), tag);
                    opened.is_ok()
                }),
            },
        }
    }
}

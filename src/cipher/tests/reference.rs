//! AEGIS-X written to be read: a byte at a time, one lane after another, not in constant time.
//! It shares no code with the backends.

use std::array;
use std::sync::LazyLock;

use super::{Message, Sealed};

/// Sixteen bytes, the first of them most significant.
type Block = u128;

const C0: Block = 0x000101020305080d1522375990e97962;
const C1: Block = 0xdb3d18556dc22ff12011314273b528dd;

/// Multiplies by x in the AES field.
fn double(a: u8) -> u8 {
    (a << 1) ^ ((a >> 7) * 0x1b)
}

/// Inversion, then the affine map. 3 generates the field, so the inverse of 3ⁱ is 3²⁵⁵⁻ⁱ.
static SBOX: LazyLock<[u8; 256]> = LazyLock::new(|| {
    let mut powers = [1; 256];
    for i in 1..256 {
        powers[i] = powers[i - 1] ^ double(powers[i - 1]);
    }
    let mut sbox = [0x63; 256];
    for i in 0..255 {
        for turn in 0..5 {
            sbox[usize::from(powers[i])] ^= powers[255 - i].rotate_left(turn);
        }
    }
    sbox
});

pub fn aes_round(block: Block, key: Block) -> Block {
    let (bytes, sbox) = (block.to_be_bytes(), &*SBOX);
    let shifted: [u8; 16] = array::from_fn(|i| sbox[usize::from(bytes[(i + 4 * (i % 4)) % 16])]);
    let mixed = array::from_fn(|i| {
        let below = |rows| shifted[i / 4 * 4 + (i + rows) % 4];
        double(below(0) ^ below(1)) ^ below(1) ^ below(2) ^ below(3)
    });
    Block::from_be_bytes(mixed) ^ key
}

/// Block `index` of `bytes`, which are followed by endless zeros.
fn block_at(bytes: &[u8], index: usize) -> Block {
    Block::from_be_bytes(array::from_fn(|i| *bytes.get(16 * index + i).unwrap_or(&0)))
}

pub fn sum(blocks: &[Block]) -> Block {
    blocks.iter().fold(0, |sum, block| sum ^ block)
}

/// Eight blocks for AEGIS-128L, six for AEGIS-256.
struct Lane(Vec<Block>);

impl Lane {
    fn new(key: &[u8], nonce: &[u8], context: Block) -> Self {
        let [k0, k1] = [0, 1].map(|i| block_at(key, i));
        let [n0, n1] = [0, 1].map(|i| block_at(nonce, i));
        let (blocks, messages, rate) = if key.len() == 16 {
            let blocks = vec![k0 ^ n0, C1, C0, C1, k0 ^ n0, k0 ^ C0, k0 ^ C1, k0 ^ C0];
            (blocks, [n0, k0].repeat(10), 2)
        } else {
            let blocks = vec![k0 ^ n0, k1 ^ n1, C1, C0, k0 ^ C0, k1 ^ C1];
            (blocks, [k0, k1, k0 ^ n0, k1 ^ n1].repeat(4), 1)
        };
        let last = blocks.len() - 1;
        let mut lane = Self(blocks);
        for message in messages.chunks(rate) {
            lane.0[3] ^= context;
            lane.0[last] ^= context;
            lane.update(message);
        }
        lane
    }

    fn update(&mut self, message: &[Block]) {
        let (s, n) = (&self.0, self.0.len());
        self.0 = (0..n).map(|j| aes_round(s[(j + n - 1) % n], s[j])).collect();
        for (i, block) in message.iter().enumerate() {
            self.0[4 * i] ^= block;
        }
    }

    fn keystream(&self) -> Vec<Block> {
        let s = &self.0;
        match s.len() {
            8 => vec![s[6] ^ s[1] ^ (s[2] & s[3]), s[2] ^ s[5] ^ (s[6] & s[7])],
            _ => vec![s[1] ^ s[4] ^ s[5] ^ (s[2] & s[3])],
        }
    }

    fn finalize(&mut self, lengths: Block) {
        let message = match self.0.len() {
            8 => vec![self.0[2] ^ lengths; 2],
            _ => vec![self.0[3] ^ lengths],
        };
        for _ in 0..7 {
            self.update(&message);
        }
    }
}

/// Returns the ciphertext, and the XOR of the lanes' last states. A lane's context is its index,
/// then `context_byte`, then zeros.
pub fn encrypt(message: &Message, context_byte: u8) -> (Vec<u8>, Vec<Block>) {
    let Message { cipher, key, nonce, ad, plaintext } = message;
    let nu = usize::from(cipher.nu());
    let (rate, state_len) = if key.len() == 16 { (2, 8) } else { (1, 6) };
    let steps = |bytes: &[u8]| 0..bytes.len().div_ceil(16 * rate * nu);
    let bits = [ad, plaintext].map(|bytes| (8 * bytes.len() as u64).to_le_bytes());

    let mut keystream = vec![0; steps(plaintext).len() * rate * nu];
    let mut last_state = vec![0; state_len];
    for index in 0..nu {
        let place = |step, i| (step * rate + i) * nu + index;
        let share =
            |bytes, step| Vec::from_iter((0..rate).map(|i| block_at(bytes, place(step, i))));

        let mut lane = Lane::new(key, nonce, block_at(&[index as u8, context_byte], 0));
        for step in steps(ad) {
            lane.update(&share(ad, step));
        }
        for step in steps(plaintext) {
            for (i, block) in lane.keystream().into_iter().enumerate() {
                keystream[place(step, i)] = block;
            }
            lane.update(&share(plaintext, step));
        }
        lane.finalize(block_at(bits.as_flattened(), 0));
        for (total, block) in last_state.iter_mut().zip(lane.0) {
            *total ^= block;
        }
    }

    let keystream = keystream.into_iter().flat_map(Block::to_be_bytes);
    let ciphertext = plaintext.iter().zip(keystream).map(|(m, z)| m ^ z);
    (ciphertext.collect(), last_state)
}

/// As RFC 10032 specifies it.
pub fn seal(message: &Message) -> Sealed {
    let (ciphertext, state) = encrypt(message, message.cipher.nu() - 1);
    let (low, high) = state.split_at(state.len() / 2);
    let halves = [sum(low).to_be_bytes(), sum(high).to_be_bytes()];
    Sealed {
        ciphertext,
        short_tag: sum(&state[..state.len().min(7)]).to_be_bytes(),
        long_tag: halves.as_flattened().try_into().unwrap(),
    }
}

//! Memory for direct I/O.

use std::io;
use std::ops::Range;

use memmap2::MmapMut;

const HUGE_PAGE_LEN: usize = 2 << 20;

/// Aligned bytes in huge pages, where there are any: a disk takes those far faster than scattered
/// ones. They may be plaintext, so they are wiped when dropped.
pub(crate) struct HugePages {
    pages: MmapMut,
    range: Range<usize>,
}

impl HugePages {
    pub fn new(len: usize) -> io::Result<Self> {
        let pages = MmapMut::map_anon(len + HUGE_PAGE_LEN)?;
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        let start = pages.as_ptr().align_offset(HUGE_PAGE_LEN);
        Ok(Self { pages, range: start..start + len })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.pages[self.range.clone()]
    }
}

impl Drop for HugePages {
    fn drop(&mut self) {
        self.bytes().fill(0);
        zeroize::optimization_barrier(self.bytes());
    }
}

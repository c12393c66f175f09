//! Argon2id, and the limits on what a header may ask of it.

use std::fmt;
use std::sync::Arc;

use argon2::{Algorithm, Argon2, Block, Params, Version};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use super::Secret;
use crate::error::{Error, Result};
use crate::format::{Argon2Cost, Argon2Params};
use crate::sys;

/// Memory × passes, summed over the slots tried, may be this many times the memory limit.
const WORK_PER_MEMORY: u128 = 8;

/// Runs Argon2id within a limit.
#[derive(Clone)]
pub(crate) struct Stretcher {
    /// The most memory that one run may take, in bytes.
    pub limit: u64,
    /// The most threads for Argon2's lanes.
    pub threads: usize,
    /// Told `true` when a run starts and `false` when it ends.
    pub observer: Option<Arc<dyn Fn(bool) + Send + Sync>>,
}

impl Default for Stretcher {
    fn default() -> Self {
        Self { limit: Self::DEFAULT_LIMIT, threads: sys::available_cores(), observer: None }
    }
}

impl Stretcher {
    pub const DEFAULT_LIMIT: u64 = 2 << 30;

    /// Refuses a set of runs that would take too much memory or time.
    pub fn check(&self, costs: impl IntoIterator<Item = Argon2Cost>) -> Result<()> {
        let (mut memory, mut work) = (0, 0);
        for cost in costs {
            memory = u128::from(cost.memory_bytes()).max(memory);
            work += u128::from(cost.memory_bytes()) * u128::from(cost.passes);
        }
        let mib = |bytes: u128| bytes.div_ceil(1 << 20);
        let limit = u128::from(self.limit);
        let excess = if memory > limit {
            format!(
                "Argon2 asks for {} MiB of memory, and the limit is {} MiB",
                mib(memory),
                mib(limit)
            )
        } else if work > WORK_PER_MEMORY * limit {
            format!(
                "Argon2 memory × passes comes to {} MiB, over 8 times the limit of {} MiB",
                mib(work),
                mib(limit)
            )
        } else {
            return Ok(());
        };
        Err(Error::KdfLimit(excess))
    }

    pub fn stretch(&self, passphrase: &[u8], params: Argon2Params) -> Result<Secret> {
        self.check([params.cost])?;
        self.tell(true);
        let secret = self.on_own_pool(params.cost.lanes, || argon2id(passphrase, params));
        self.tell(false);
        secret
    }

    fn tell(&self, running: bool) {
        if let Some(observer) = &self.observer {
            observer(running);
        }
    }

    /// The lanes get a pool of their own, which blocked I/O on another pool cannot starve.
    fn on_own_pool(&self, lanes: u32, run: impl Fn() -> Result<Secret> + Sync) -> Result<Secret> {
        let attempt = |threads| -> Result<_, ThreadPoolBuildError> {
            ThreadPoolBuilder::new()
                .num_threads(threads)
                .build_scoped(|thread| thread.run(), |pool| pool.install(&run))
        };
        // Where no thread can be started, this one becomes a pool of one.
        let alone = || -> Result<ThreadPool, _> {
            ThreadPoolBuilder::new().num_threads(1).use_current_thread().build()
        };
        attempt(self.threads.clamp(1, lanes as usize)).unwrap_or_else(|_| {
            // This fails only if the thread is in a pool already, which then serves as well.
            let _pool = alone();
            run()
        })
    }
}

impl fmt::Debug for Stretcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stretcher").field("limit", &self.limit).finish_non_exhaustive()
    }
}

fn argon2id(passphrase: &[u8], Argon2Params { cost, salt }: Argon2Params) -> Result<Secret> {
    let failed = |cause| Error::Unavailable(format!("Argon2 failed: {cause}"));
    let params = Params::new(cost.memory_kib, cost.passes, cost.lanes, Some(32)).map_err(failed)?;
    let mut memory = WorkMemory::new(params.block_count())?;
    let mut secret = Secret::zeroed();
    Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
        .hash_password_into_with_memory(passphrase, &salt, secret.bytes_mut(), &mut memory.0)
        .map_err(failed)?;
    Ok(secret)
}

/// Argon2's blocks. The crate would not wipe its own, and the last ones give away the result.
struct WorkMemory(Vec<Block>);

impl WorkMemory {
    fn new(count: usize) -> Result<Self> {
        let mut blocks = Vec::new();
        blocks
            .try_reserve_exact(count)
            .map_err(|_| Error::out_of_memory(count.saturating_mul(Block::SIZE)))?;
        sys::prefer_huge_pages(blocks.spare_capacity_mut());
        blocks.par_extend(rayon::iter::repeat_n(Block::new(), count));
        Ok(Self(blocks))
    }
}

impl Drop for WorkMemory {
    fn drop(&mut self) {
        self.0.par_chunks_mut(2048).for_each(|blocks| {
            blocks.fill(Block::new());
            zeroize::optimization_barrier(blocks);
        });
    }
}

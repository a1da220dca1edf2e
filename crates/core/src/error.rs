/// Why a filter or a set could not be made, grown or merged.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A filter was asked to hold no keys.
    #[error("the capacity must be at least 1")]
    ZeroCapacity,
    /// The error rate is not a probability that a filter can deliver.
    #[error("the error rate must be at least 1e-24 and below 1 (0.01 is 1%), not {0}")]
    ErrorRate(f64),
    /// A shingle was misspelt.
    #[error("a shingle is word:N or char:N, with N from 1 to 64")]
    Shingle,
    /// The allocator refused.
    #[error("{bytes} bytes of memory are needed and this machine cannot provide them")]
    OutOfMemory {
        /// The size of the refused allocation.
        bytes: u128,
    },
    /// An exact set ran out of 32-bit ids.
    #[error(
        "one exact set holds at most {} keys; shard the keys over several",
        u32::MAX
    )]
    TooManyKeys,
    /// Two filters differ in size or in lines per key.
    #[error("only filters made with the same capacity and error rate can be merged")]
    DifferentShapes,
    /// A union would break the promised error rate.
    #[error(
        "the merged filter would hold about {keys} keys, over its capacity of {capacity}; \
         size every part for the total"
    )]
    UnionOverCapacity {
        /// The estimated size of the union.
        keys: u64,
        /// What the filters were sized for.
        capacity: u64,
    },
}

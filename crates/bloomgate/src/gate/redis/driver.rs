//! What a client asks of a gate's layout, and the answers that it gets.

use std::collections::HashSet;
use std::time::Duration;

use super::batch::Batch;
use super::client::Client;
use crate::gate::Stats;
use crate::{Key, Result};

/// The code that turns offers and questions into script calls, for one [`Layout`](super::Layout).
pub(super) trait LayoutDriver: Send {
    /// The most keys for the next call.
    fn stride(&self) -> usize;

    fn offer(&mut self, client: &mut Client, offer: Offer) -> Result<Vec<Verdict>>;

    /// Says what has become of keys that were claimed. The call frees the claims of lapsed leases,
    /// and changes nothing else.
    fn look(&mut self, client: &mut Client, batch: Batch) -> Result<Look>;

    fn peek(
        &mut self,
        client: &mut Client,
        keys: &[Key],
        span: Option<Duration>,
    ) -> Result<Vec<bool>>;

    fn stats(&mut self, client: &mut Client) -> Result<Stats>;
}

/// What a gate in Redis says of a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// This client has won the key.
    New,
    /// The key is final, or this worker has claimed it.
    Seen,
    /// Another worker has claimed the key, and the claim is not final.
    Claimed,
}

/// A batch on its way. With the same `sequence`, it gets the same verdicts each time it is sent.
#[derive(Clone, Copy)]
pub(super) struct Offer<'a> {
    pub(super) sequence: u64,
    pub(super) batch: Batch<'a>,
    pub(super) purpose: Purpose,
}

/// Why a batch is sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// To win the keys that are new.
    Offer,
    /// To get the verdicts of an earlier sending. If that sending never arrived, no key is new.
    Recall,
    /// To win released keys that this client has offered before. They are not counted again.
    Retake,
    /// To release keys that this client won, and whose rows were not handled.
    GiveBack,
}

/// What has become of a key that another worker had claimed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Pending,
    Final,
    /// The claim lapsed, and no client has won the key since.
    Released,
    /// The gate no longer has the key, and the claim may have lapsed.
    Forgotten,
}

/// The standing of each key of a batch, and the workers whose claims are pending.
#[derive(Default)]
pub(super) struct Look {
    pub(super) standings: Vec<Standing>,
    pub(super) claimants: HashSet<String>,
}

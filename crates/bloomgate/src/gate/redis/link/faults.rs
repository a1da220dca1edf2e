//! What to do about a call that failed, and how to put the failure to a user.

use redis::{ErrorKind, RedisError};

use super::Link;
use crate::Error;

/// What a failed call asks for, from the mildest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Remedy {
    /// Call again with a fresh time-out, since the script did some of its work.
    Continue,
    Resend,
    Wait,
    Reconnect,
    GiveUp,
}

/// How a script's command fails while its slot moves or its Cluster is down. These errors have no
/// code but `ERR`, so only their words tell them apart.
const CLUSTER_FAULTS: [&str; 5] = [
    "non local key",
    "rehashing of the slot",
    "slot not served",
    "slot being trimmed",
    "cluster is down",
];

/// What following a failover needs, beyond the grants for a gate on one server.
const SENTINEL_GRANTS: &str = "with Sentinels, the servers' user also needs +role, and the \
    Sentinels' user needs allchannels +subscribe +unsubscribe +punsubscribe \
    +sentinel|get-master-addr-by-name +sentinel|master +sentinel|sentinels";

impl Remedy {
    pub(super) fn of(error: &RedisError) -> Self {
        if has_too_many_clients(error) {
            return Self::Reconnect;
        }
        let detail = error.detail().unwrap_or_default();
        match error.code() {
            Some("UNFINISHED") => Self::Continue,
            Some("NOSCRIPT" | "MOVED") => Self::Resend,
            Some("ASK" | "TRYAGAIN" | "LOADING" | "BUSY" | "NOREPLICAS") => Self::Wait,
            Some("READONLY" | "CLUSTERDOWN" | "MASTERDOWN") => Self::Reconnect,
            Some(_) if CLUSTER_FAULTS.iter().any(|fault| detail.contains(fault)) => Self::Wait,
            None if matches!(error.kind(), ErrorKind::Io | ErrorKind::Parse) => Self::Reconnect,
            _ => Self::GiveUp,
        }
    }
}

/// Whether the server is at `maxclients`. It says so in answer to a connection's first command,
/// which may be the login.
pub(super) fn has_too_many_clients(error: &RedisError) -> bool {
    error
        .detail()
        .is_some_and(|detail| detail.contains("max number of clients"))
}

/// The words of an error, without its code or its place in a script.
fn words_of(error: &RedisError) -> String {
    let whole = error.to_string();
    let detail = error.detail().unwrap_or(&whole);
    detail.split(" script: ").next().unwrap_or_default().into()
}

impl Link {
    /// The error for a gate that cannot be used as it is.
    pub(in crate::gate::redis) fn unusable(&self, problem: impl Into<String>) -> Error {
        Error::State {
            file: self.label(),
            problem: problem.into(),
        }
    }

    /// The error for a gate that Redis has lost, in whole or in part. `sign` is how that shows.
    pub(in crate::gate::redis) fn forgotten(&self, sign: impl Into<String>) -> Error {
        Error::Forgotten {
            gate: self.label(),
            problem: sign.into(),
        }
    }

    /// The error for a gate that has lost some keys, and can go on without them.
    pub(in crate::gate::redis) fn lost_writes(&self, sign: &str) -> Error {
        self.forgotten(format!(
            "{sign}; to keep the gate and let the lost keys pass once more, \
             run `bloomgate gate accept-loss` (`accept_loss` in Python and Rust)"
        ))
    }

    /// Turns an error of Redis, or a refusal by one of the scripts, into an error of this crate.
    pub(in crate::gate::redis) fn explain(&self, error: impl Into<RedisError>) -> Error {
        let error = error.into();
        match error.code() {
            Some("FORGOT") => self.forgotten(words_of(&error)),
            Some("BEHIND") => self.lost_writes(&words_of(&error)),
            Some("LAPSED") => self.unusable(
                "this worker's claims were freed, since it was silent past its lease or another \
                 took its name; replay its input, with a longer lease",
            ),
            _ => Error::Redis {
                gate: self.label(),
                problem: self.url.without_passwords(self.describe(&error)),
            },
        }
    }

    fn describe(&self, error: &RedisError) -> String {
        if has_too_many_clients(error) {
            return "Redis has as many clients as its `maxclients` allows".into();
        }
        let words = words_of(error);
        match error.code() {
            Some("WRONGPASS") => "the user or the password is wrong".into(),
            Some("NOAUTH") => {
                "Redis wants a password; put it in the URL or in BLOOMGATE_REDIS_PASSWORD".into()
            }
            Some("NOPERM") if self.sentinels.is_some() => {
                format!("Redis refused: NOPERM {words}; {SENTINEL_GRANTS}")
            }
            Some(code) => format!("Redis refused: {code} {words}"),
            None if error.is_timeout() => {
                format!("Redis did not answer within {:?}", self.url.patience())
            }
            None if error.is_io_error() => format!("Redis cannot be reached: {error}"),
            None => error.to_string(),
        }
    }
}

//! The thread that shows other clients that a worker is alive.

use std::collections::VecDeque;
use std::sync::{LazyLock, Mutex, Weak};
use std::time::{Duration, Instant};

use super::client::Client;
use super::link::{Link, Script};
use super::member::Member;
use crate::engine::lock;

static PULSE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/pulse.lua")));

/// How often a worker that has claims looks whether another client waits for a sign of life.
const RESTING_BEAT: Duration = Duration::from_millis(50);
/// A client that has asked once is likely to ask again with its next offer, so the worker looks more often for a while.
const QUICK_BEAT: Duration = Duration::from_millis(1);
const QUICK_SPELL: Duration = Duration::from_millis(250);

/// Returns the pulses of `workers`. A failure is only a slower way to the same end, since a renewed lease
/// is a sign of life too. So the call is tried once, and gives no pulses if it fails.
fn call_pulse(link: &mut Link, op: &str, workers: &[&str]) -> Vec<u64> {
    let mut arguments = vec![op.as_bytes()];
    arguments.extend(workers.iter().map(|worker| worker.as_bytes()));
    let retries = std::mem::replace(&mut link.retries, false);
    let replies = link.run(&PULSE, &[(0, arguments)]);
    link.retries = retries;
    let reply = replies.ok().and_then(|mut replies| replies.pop());
    reply
        .and_then(|reply| redis::from_redis_value(reply).ok())
        .unwrap_or_default()
}

/// Asks `workers` for a sign of life, and returns their pulses. A pulse rises only when its worker has answered.
pub(super) fn ask_for_pulses(link: &mut Link, workers: &[&str]) -> Vec<u64> {
    call_pulse(link, "ask", workers)
}

/// The offers that a worker had made by some moment.
struct Mark {
    offers: u64,
    made_at: Instant,
}

pub(super) struct Heartbeat {
    /// The age at which the gate has forgotten a claim's key. Such claims are made final, to free their memory.
    claim_life: Option<Duration>,
    marks: VecDeque<Mark>,
    pulse: u64,
    asked_at: Option<Instant>,
}

impl Heartbeat {
    /// Beats until the member leaves.
    pub(super) fn start(
        member: Weak<Mutex<Member>>,
        renewal_period: Duration,
        claim_life: Option<Duration>,
    ) {
        // Not on the new thread, where a fork could leave the script half made.
        LazyLock::force(&PULSE);
        let mut heartbeat = Self {
            claim_life,
            marks: VecDeque::new(),
            pulse: 0,
            asked_at: None,
        };
        let resting_beat = RESTING_BEAT.min(renewal_period / 2);
        std::thread::spawn(move || {
            loop {
                let is_wanted = heartbeat
                    .asked_at
                    .is_some_and(|asked_at| asked_at.elapsed() < QUICK_SPELL);
                std::thread::sleep(if is_wanted { QUICK_BEAT } else { resting_beat });
                let Some(member) = member.upgrade() else {
                    return;
                };
                let mut member = lock(&member);
                if member.client.worker.is_none() {
                    return;
                }
                heartbeat.beat(&mut member.client);
            }
        });
    }

    /// Errors are left to the owner, whose next call meets the same fault.
    fn beat(&mut self, client: &mut Client) {
        if !client.has_claims() || client.keep_lease().is_err() {
            return;
        }
        if let Some(offers) = self.forgotten_offers(client.offers) {
            let _ = client.settle(offers);
        }
        if let [pulse] = call_pulse(&mut client.link, "answer", &[&client.id])[..] {
            if pulse != self.pulse && pulse > 0 {
                self.asked_at = Some(Instant::now());
            }
            self.pulse = pulse;
        }
    }

    /// The last offer whose keys have left the window since the last beat, if any has.
    fn forgotten_offers(&mut self, offers: u64) -> Option<u64> {
        let claim_life = self.claim_life?;
        if self
            .marks
            .back()
            .is_none_or(|mark| mark.made_at.elapsed() >= claim_life / 8)
        {
            self.marks.push_back(Mark {
                offers,
                made_at: Instant::now(),
            });
        }
        let mut forgotten = None;
        while let Some(mark) = self
            .marks
            .pop_front_if(|mark| mark.made_at.elapsed() > claim_life)
        {
            forgotten = Some(mark.offers);
        }
        forgotten
    }
}

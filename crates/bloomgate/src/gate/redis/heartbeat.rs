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
/// How often the worker looks after it has been asked, and for how long. A client that has asked
/// once is likely to ask again with its next offer.
const QUICK_BEAT: Duration = Duration::from_millis(1);
const QUICK_SPELL: Duration = Duration::from_millis(250);
/// How many times in the life of a claim the worker notes how far its offers have got.
const MARKS_IN_A_LIFE: u32 = 8;

/// Runs the pulse script once, and returns the pulses of `workers`, or none if the call fails. A
/// renewed lease is a sign of life too, so a failure only makes a wait longer.
fn call_pulse(link: &mut Link, operation: &str, workers: &[&str]) -> Vec<u64> {
    let mut arguments = vec![operation.as_bytes()];
    arguments.extend(workers.iter().map(|worker| worker.as_bytes()));
    let retries = std::mem::replace(&mut link.retries, false);
    let pulses = link.run_on_first_shard(&PULSE, arguments);
    link.retries = retries;
    pulses.unwrap_or_default()
}

/// Asks `workers` for a sign of life, and returns their pulses. From one question to the next, a
/// pulse rises only if its worker has answered.
pub(super) fn ask_for_pulses(link: &mut Link, workers: &[&str]) -> Vec<u64> {
    call_pulse(link, "ask", workers)
}

/// The last offer that a worker had made at some moment.
struct Mark {
    last_offer: u64,
    made_at: Instant,
}

pub(super) struct Heartbeat {
    resting_beat: Duration,
    claim_life: Option<Duration>,
    marks: VecDeque<Mark>,
    pulse: u64,
    /// When this worker last found that it had been asked for a sign of life.
    asked_at: Option<Instant>,
}

impl Heartbeat {
    /// Starts a thread that beats until the member leaves. `claim_life` is the age at which the
    /// gate has forgotten a claim's key. Such claims are made final, to free their memory.
    pub(super) fn start(
        member: Weak<Mutex<Member>>,
        renewal_period: Duration,
        claim_life: Option<Duration>,
    ) {
        // The script is made on this thread. On the new thread, a fork could leave it half made.
        LazyLock::force(&PULSE);
        let heartbeat = Self {
            resting_beat: RESTING_BEAT.min(renewal_period / 2),
            claim_life,
            marks: VecDeque::new(),
            pulse: 0,
            asked_at: None,
        };
        std::thread::spawn(move || heartbeat.run(&member));
    }

    fn run(mut self, member: &Weak<Mutex<Member>>) {
        loop {
            std::thread::sleep(self.pause());
            let Some(member) = member.upgrade() else {
                return;
            };
            let mut member = lock(&member);
            if member.client.worker.is_none() {
                return;
            }
            self.beat(&mut member.client);
        }
    }

    fn pause(&self) -> Duration {
        match self.asked_at {
            Some(asked_at) if asked_at.elapsed() < QUICK_SPELL => QUICK_BEAT,
            _ => self.resting_beat,
        }
    }

    /// Renews the lease, settles old claims and answers questions. Errors are left to the gate's
    /// owner, whose next call meets the same fault.
    fn beat(&mut self, client: &mut Client) {
        if !client.has_claims() || client.keep_lease().is_err() {
            return;
        }
        if let Some(offer) = self.last_forgotten_offer(client.last_offer) {
            let _ = client.settle(offer);
        }
        if let [pulse] = call_pulse(&mut client.link, "answer", &[&client.id])[..] {
            if pulse != self.pulse && pulse > 0 {
                self.asked_at = Some(Instant::now());
            }
            self.pulse = pulse;
        }
    }

    /// The last offer whose keys have left the window since the last beat, if any has.
    fn last_forgotten_offer(&mut self, last_offer: u64) -> Option<u64> {
        let claim_life = self.claim_life?;
        let is_mark_due = self
            .marks
            .back()
            .is_none_or(|mark| mark.made_at.elapsed() >= claim_life / MARKS_IN_A_LIFE);
        if is_mark_due {
            self.marks.push_back(Mark {
                last_offer,
                made_at: Instant::now(),
            });
        }
        let is_old = |mark: &mut Mark| mark.made_at.elapsed() > claim_life;
        let mut forgotten = None;
        while let Some(mark) = self.marks.pop_front_if(is_old) {
            forgotten = Some(mark.last_offer);
        }
        forgotten
    }
}

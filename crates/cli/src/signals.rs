//! The signals that stop a job. These are the only lines of the command that differ by system.

use std::ffi::c_int;

use bloomgate::Session;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Lets the first signal cancel the job, which then cleans up. A second signal ends the process at
/// once, with `exit_status`.
pub fn cancel_on_signals(session: &Session, exit_status: u8) {
    for &signal in stopping_signals() {
        // The shutdown is registered first, so that it sees the flag as the last signal left it.
        // If a handler is refused, the signal keeps its usual effect.
        let cancelled = &session.cancelled;
        let _ = flag::register_conditional_shutdown(signal, exit_status.into(), cancelled.clone());
        let _ = flag::register(signal, cancelled.clone());
    }
}

#[cfg(unix)]
fn stopping_signals() -> &'static [c_int] {
    use std::io::IsTerminal;

    // `nohup` asks for a hang-up to be ignored, and takes the terminal away.
    if std::io::stderr().is_terminal() {
        &[SIGINT, SIGTERM, signal_hook::consts::SIGHUP]
    } else {
        &[SIGINT, SIGTERM]
    }
}

#[cfg(not(unix))]
fn stopping_signals() -> &'static [c_int] {
    &[SIGINT, SIGTERM]
}

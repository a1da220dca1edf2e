use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use bloomgate::Session;
use indicatif::{ProgressBar, ProgressStyle};

/// Runs `job`, with a progress bar on standard error if that is a terminal and the job takes long.
pub fn with_progress<T>(show: bool, session: &Session, job: impl FnOnce() -> T) -> T {
    if !show || !std::io::stderr().is_terminal() {
        return job();
    }
    std::thread::scope(|scope| {
        let (_running, ended) = channel::<()>();
        scope.spawn(move || {
            let (bar, mut pause) = (ProgressBar::no_length(), Duration::from_millis(500));
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                draw(&bar, session);
                pause = Duration::from_millis(100);
            }
            bar.finish_and_clear();
        });
        job()
    })
}

fn draw(bar: &ProgressBar, session: &Session) {
    let progress = &session.progress;
    let template = match (progress.total(), progress.done()) {
        (Some(_), _) => "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
        (None, 0) => "{spinner} {msg}",
        (None, _) => "{spinner} {msg} {decimal_bytes}, {decimal_bytes_per_sec}",
    };
    bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
    if bar.message() != progress.stage() {
        bar.reset();
        bar.set_message(progress.stage());
    }
    bar.set_length(progress.total().unwrap_or(0));
    bar.set_position(progress.done());
    bar.tick();
}

//! A progress bar for jobs that take long.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use bloomgate::{Progress, Session};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A job that ends sooner than this shows no bar.
const FIRST_DRAW: Duration = Duration::from_millis(500);
const BETWEEN_DRAWS: Duration = Duration::from_millis(100);

/// Runs `job`, with a progress bar on standard error if `show` is set and the job takes long.
pub fn with_progress<T>(show: bool, session: &Session, job: impl FnOnce() -> T) -> T {
    if !show {
        return job();
    }
    std::thread::scope(|scope| {
        // Nothing is sent. The channel closes when the job returns or panics.
        let (_running, ended) = channel();
        scope.spawn(move || draw_until(&ended, &session.progress));
        job()
    })
}

fn draw_until(ended: &Receiver<()>, progress: &Progress) {
    let terminal = ProgressDrawTarget::term_like(Box::new(console::Term::stderr()));
    let bar = ProgressBar::with_draw_target(None, terminal);
    let mut pause = FIRST_DRAW;
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        draw(&bar, progress);
        pause = BETWEEN_DRAWS;
    }
    bar.finish_and_clear();
}

fn draw(bar: &ProgressBar, progress: &Progress) {
    let template = if progress.total().is_some() {
        "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left"
    } else if progress.done() > 0 {
        "{spinner} {msg} {decimal_bytes}, {decimal_bytes_per_sec}"
    } else {
        "{spinner} {msg}"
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

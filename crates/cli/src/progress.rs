use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use bloomgate::Session;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Runs `job`, with a progress bar on standard error if `show` is set and the job takes long.
pub fn with_progress<T>(show: bool, session: &Session, job: impl FnOnce() -> T) -> T {
    if !show {
        return job();
    }
    std::thread::scope(|scope| {
        let (_running, ended) = channel::<()>();
        scope.spawn(move || {
            let (bar, mut pause) = (
                ProgressBar::with_draw_target(
                    None,
                    ProgressDrawTarget::term_like(Box::new(console::Term::stderr())),
                ),
                Duration::from_millis(500),
            );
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

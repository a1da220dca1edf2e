//! The `bloomgate` command: it turns flags into a job, runs it, and renders the report.

mod commands;
mod flags;
mod progress;
pub mod render;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};

use bloomgate::{Error, Session};
use clap::Parser;
use commands::{Command, Outcome};
pub use progress::with_progress;

const DONE: u8 = 0;
const CHECK_FAILED: u8 = 1;
const ERROR: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Finds duplicates, leakage and contamination in datasets, and gates streams.
#[derive(Parser)]
#[command(
    name = "bloomgate",
    bin_name = "bloomgate",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  bloomgate demo
  bloomgate audit train=train.csv test=test.csv --html report.html
  bloomgate inspect train.csv --fields text
  bloomgate prep train.csv --fields text --against test.csv
  bloomgate leakage train=train.csv test=test.csv --fail-above 0
  tail -f events.jsonl | bloomgate dedupe --fields id

Exit status: 0 done, 1 a check went over --fail-above, 2 an error."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object in place of the summary
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
    /// Print no summary and no progress
    #[arg(long, short, global = true, help_heading = "General")]
    quiet: bool,
    /// Worker threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    threads: Option<usize>,
    /// Past this, hashes go to a temporary file [default: half of the machine or container]
    #[arg(long, global = true, value_name = "SIZE", value_parser = flags::memory, help_heading = "General")]
    memory: Option<u64>,
}

/// Runs the command line `args`, whose first item is the program's name, and returns the exit status.
pub fn run(args: impl IntoIterator<Item: Into<OsString> + Clone>) -> u8 {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let cli = match Cli::try_parse_from(&args) {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() && logins(&args).next().is_some() => {
            let _ = write!(
                std::io::stderr(),
                "{}",
                without_logins(usage.to_string(), &args)
            );
            return ERROR;
        }
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { ERROR } else { DONE };
        }
    };
    let notices = (!cli.quiet && !cli.json).then_some(tell as fn(&str));
    let session = Session {
        threads: cli.threads,
        memory: cli.memory,
        notices,
        ..Session::default()
    };
    cancel_on_signals(&session);
    keep_freed_memory(cli.memory);
    silence_decoder_panics();
    let show_progress =
        !cli.quiet && std::io::stderr().is_terminal() && !cli.command.writes_rows_to_terminal();
    let outcome = with_progress(show_progress, &session, || cli.command.run(&session));
    match outcome.and_then(|outcome| print(&cli, &outcome).map(|()| outcome.failed)) {
        Ok(true) => CHECK_FAILED,
        Ok(false) => DONE,
        Err(error) if error.is_closed_pipe() => DONE,
        Err(error) => {
            tell(&without_logins(error.to_string(), &args));
            if matches!(error, Error::Cancelled) {
                INTERRUPTED
            } else {
                ERROR
            }
        }
    }
}

fn tell(message: &str) {
    let _ = writeln!(
        std::io::stderr(),
        "bloomgate: {}",
        render::printable(message)
    );
}

/// The parts of the arguments that hold a URL's password.
fn logins(args: &[OsString]) -> impl Iterator<Item = &str> {
    let urls = args
        .iter()
        .filter_map(|argument| Some(argument.to_str()?.split_once("://")?.1));
    let parts = urls.flat_map(|url| {
        [
            url.rfind('@').map(|end| &url[..=end]),
            url.find("password=").map(|start| &url[start..]),
        ]
    });
    parts.flatten()
}

/// A URL that was typed in the wrong place comes back in the message, as a file's name or a bad value.
fn without_logins(message: String, args: &[OsString]) -> String {
    logins(args).fold(message, |message, login| message.replace(login, "***"))
}

fn print(cli: &Cli, outcome: &Outcome) -> bloomgate::Result<()> {
    let text = match (cli.json, cli.quiet) {
        (true, _) => &outcome.json,
        (false, false) => &outcome.text,
        (false, true) => return Ok(()),
    };
    let (name, printed) = match cli.command.writes_rows_to_stdout() {
        true => ("stderr", writeln!(std::io::stderr(), "{text}")),
        false => ("stdout", writeln!(std::io::stdout(), "{text}")),
    };
    // A closed pipe must not turn a failed check into a pass.
    printed
        .map_err(|source| Error::Io {
            name: name.into(),
            source,
        })
        .or_else(|error| {
            if error.is_closed_pipe() {
                Ok(())
            } else {
                Err(error)
            }
        })
}

/// glibc would hand each chunk's buffers back to the kernel, and fault them in again for the next.
fn keep_freed_memory(cap: Option<u64>) {
    let _most = cap.map_or(u64::MAX, |cap| cap / 16).min(128 << 20) as i32;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these only set thresholds of the allocator, and no worker thread has started.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, _most);
        libc::mallopt(libc::M_MMAP_THRESHOLD, _most / 6);
    }
}

/// The first signal ends the job and cleans up; a second one ends the process.
fn cancel_on_signals(session: &Session) {
    let mut signals = vec![signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM];
    // `nohup` asks for a hang-up to be ignored, and takes the terminal away.
    #[cfg(unix)]
    signals.extend(
        std::io::stderr()
            .is_terminal()
            .then_some(signal_hook::consts::SIGHUP),
    );
    for signal in signals {
        let _ = signal_hook::flag::register_conditional_shutdown(
            signal,
            INTERRUPTED.into(),
            session.cancelled.clone(),
        );
        let _ = signal_hook::flag::register(signal, session.cancelled.clone());
    }
}

/// The library turns these into an error that names the damaged file.
fn silence_decoder_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !bloomgate::read::is_decoding() {
            report(panic);
        }
    }));
}

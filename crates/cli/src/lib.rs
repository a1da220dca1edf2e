//! The `bloomgate` command: it turns flags into a job, runs it, and renders the report.

mod allocator;
mod commands;
mod flags;
mod logins;
mod progress;
pub mod render;
mod signals;

use std::ffi::OsString;
use std::io::{IsTerminal, Write, stderr, stdout};

use bloomgate::{Error, Result, Session};
use clap::Parser;

use crate::commands::{Command, Outcome};
use crate::logins::Logins;
pub use crate::progress::with_progress;

// The exit statuses.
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
    #[arg(
        long,
        global = true,
        value_name = "SIZE",
        value_parser = flags::parse_memory,
        help_heading = "General"
    )]
    memory: Option<u64>,
}

/// Runs the command line `args`, whose first item is the program's name. Returns the exit status.
pub fn run(args: impl IntoIterator<Item: Into<OsString> + Clone>) -> u8 {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let logins = Logins::among(&args);
    let cli = match Cli::try_parse_from(&args) {
        Ok(cli) => cli,
        Err(usage) => return print_usage(&usage, &logins),
    };
    match cli.run() {
        Ok(outcome) if outcome.failed => CHECK_FAILED,
        Ok(_) => DONE,
        Err(error) if error.is_closed_pipe() => DONE,
        Err(error) => {
            tell(&logins.hide(error.to_string()));
            match error {
                Error::Cancelled => INTERRUPTED,
                _ => ERROR,
            }
        }
    }
}

impl Cli {
    /// Runs the command, and prints its report.
    fn run(&self) -> Result<Outcome> {
        let session = self.session();
        signals::cancel_on_signals(&session, INTERRUPTED);
        allocator::keep_freed_memory(self.memory);
        silence_decoder_panics();
        let outcome = with_progress(self.shows_progress(), &session, || {
            self.command.run(&session)
        })?;
        if self.json {
            self.print(&outcome.json)?;
        } else if !self.quiet {
            self.print(&outcome.text)?;
        }
        Ok(outcome)
    }

    fn session(&self) -> Session {
        let mut session = Session {
            threads: self.threads,
            memory: self.memory,
            ..Session::default()
        };
        if !self.quiet && !self.json {
            session.notices = Some(tell);
        }
        session
    }

    fn shows_progress(&self) -> bool {
        !self.quiet && stderr().is_terminal() && !self.command.writes_rows_to_terminal()
    }

    /// Prints a report to standard output, or to standard error if the rows go to standard output.
    fn print(&self, report: &str) -> Result<()> {
        if self.command.writes_rows_to_stdout() {
            print_to(stderr(), "stderr", report)
        } else {
            print_to(stdout(), "stdout", report)
        }
    }
}

fn print_to(mut stream: impl Write, stream_name: &str, report: &str) -> Result<()> {
    let Err(source) = writeln!(stream, "{report}") else {
        return Ok(());
    };
    let error = Error::Io {
        name: stream_name.into(),
        source,
    };
    // A closed pipe ends a command with `DONE`, which here would turn a failed check into a pass.
    if error.is_closed_pipe() {
        return Ok(());
    }
    Err(error)
}

/// Prints the help, the version or a mistake in the command line. Returns the exit status.
fn print_usage(usage: &clap::Error, logins: &Logins) -> u8 {
    let is_mistake = usage.use_stderr();
    if is_mistake && !logins.is_empty() {
        let _ = write!(stderr(), "{}", logins.hide(usage.to_string()));
    } else {
        let _ = usage.print();
    }
    if is_mistake { ERROR } else { DONE }
}

/// Prints an error or a notice.
fn tell(message: &str) {
    let _ = writeln!(stderr(), "bloomgate: {}", render::printable(message));
}

/// Hides the panics of decoders, which the library turns into an error that names the damaged file.
fn silence_decoder_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !bloomgate::read::is_decoding() {
            report(panic);
        }
    }));
}

//! The `bloomgate` command.

fn main() -> std::process::ExitCode {
    bloomgate_cli::run(std::env::args_os()).into()
}

//! The `bloomgate` command.

/// glibc's allocator would hand each chunk's buffers back to the kernel, and fault them in again
/// for the next chunk. mimalloc keeps freed memory for a moment.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    bloomgate_cli::run(std::env::args_os()).into()
}

//! The `capsprout` command.

mod cli;

/// Training allocates and frees large buffers at every step, which the system allocator does
/// slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}

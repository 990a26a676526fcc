//! Serves `compare.py`: `ours NAME FOLDER DEVICE` prints a workload's numbers, and then does the
//! work once for each line that it reads, and prints its seconds.

use std::time::Instant;

use capsprout::bench::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [name, folder, device] = &arguments[..] else {
        println!("run benches/compare.sh, which starts this");
        return Ok(());
    };
    let mut workload = Workload::new(name, folder.as_ref(), device.parse()?)?;
    println!("{}", serde_json::to_string(&workload.numbers)?);
    for _ in std::io::stdin().lines() {
        let start = Instant::now();
        (workload.turn)()?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}

//! Files for tests.

use std::path::PathBuf;

/// A temporary file with the given content, for the tests of every reader.
pub fn file_with(content: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), content).unwrap();
    file
}

/// Research data that cannot be shipped. A test that calls this is `#[ignore]`d.
pub fn research_data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CAPSPROUT_DATA").expect("set CAPSPROUT_DATA")).join(name)
}

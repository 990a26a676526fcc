use std::io::Write;

use base::testing::file_with;

use super::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn error_of(bytes: &[u8]) -> String {
    let file = file_with(bytes);
    TextFile::open(file.path()).and_then(|file| file.lines(|_, _| Ok(()))).unwrap_err().to_string()
}

#[test]
fn every_way_of_saving_gives_the_same_text() {
    let text = "café\n\ntwo\n";
    let utf16 = || "\u{feff}café\r\n\r\ntwo".encode_utf16();
    let little_endian: Vec<u8> = utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        text.into(),
        "\u{feff}café\r\n\r\n\u{feff}two".into(),
        "café\r\rtwo\r".into(),
        b"caf\xe9\r\n\r\ntwo".into(),
        utf16().flat_map(u16::to_be_bytes).collect(),
        gzip(&little_endian),
        little_endian,
        [gzip("café\n".as_bytes()), gzip(b"\ntwo\n")].concat(),
    ] {
        assert_eq!(read_text(file_with(bytes).path()).unwrap(), text);
    }
}

#[test]
fn windows_encodings_are_told_apart_however_late_they_show() {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
    for (text, encoding) in [
        ("v1,piñata\n", WINDOWS_1252),
        ("a man’s “dog” – café\n", WINDOWS_1252),
        ("Ein Hund läuft über die Straße\n", WINDOWS_1252),
        ("v1\t一个男人在弹吉他\nv2\t一只小猫\n", GBK),
        ("v1\tсобака бежит по траве\n", WINDOWS_1251),
        ("v1\t犬が公園を走っている\n", SHIFT_JIS),
    ] {
        for text in [text.into(), "plain\n".repeat(100_000) + text] {
            let read = read_text(file_with(encoding.encode(&text).0).path()).unwrap();
            assert!(read == text, "{:?}", read.lines().last());
        }
    }
    assert_eq!(read_text(file_with("sep=;\r\na;b").path()).unwrap(), "\na;b\n");
}

#[test]
fn a_line_ending_split_between_two_reads_is_one_ending() {
    let text = read_text(file_with("a\r\n".repeat(20_000)).path()).unwrap();
    assert_eq!(text, "a\n".repeat(20_000));
}

#[test]
fn errors_name_their_line() {
    let marked = b"\xef\xbb\xbfcaf\xc3\xa9\r\ncaf\xe9\r\n";
    assert!(error_of(marked).contains(":2: this line is not UTF-8"));
    assert!(error_of(&gzip(marked)).contains(":2: this line is not UTF-8"));
    let late = ["café\n".repeat(100_000).as_bytes(), b"caf\xe9\n"].concat();
    assert!(error_of(&late).contains(":100001: this line is not UTF-8"));
    assert!(error_of(b"caf\xc3\xa9\ncaf\xc3").contains(":2: this line is not UTF-8"));
    assert!(error_of(b"\xff\xfea\0\n\0\0\xd8b\0").contains(":2: this line is not UTF-16LE"));
    assert!(error_of(b"o\0n\0e\0").contains(":1: this is not text"));
    assert!(error_of(b"PK\x03\x04\x14\0").contains("a workbook"));
    assert!(error_of(&vec![b'a'; MAX_LINE_BYTES + 1]).contains(":1: the line is over"));
    assert!(error_of(&gzip(b"one\ntwo\n")[..14]).contains("gzip data is damaged"));
}

#[test]
fn a_replacement_character_that_the_file_holds_is_text() {
    assert_eq!(read_text(file_with("caf\u{fffd}\n").path()).unwrap(), "caf\u{fffd}\n");
}

//! Inputs past the limits of docs/inputs.md are refused by name, under a cap on memory and time.
#![cfg(target_os = "linux")]

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::Workspace;

/// With 2 GB of data and a minute of the CPU. A process that passes either is killed.
#[track_caller]
fn capped(workspace: &Workspace, arguments: &str, status: i32, message: &str) {
    let cap = r#"ulimit -d 2000000; ulimit -t 60; exec "$0" "$@" --threads 2"#;
    let output = workspace.command_under(&["sh", "-c", cap], arguments).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(status) && said.contains(message),
        "`{arguments}`, {}: {said}",
        output.status
    );
    assert!(said.len() < 2000, "`{arguments}` said {} bytes", said.len());
}

/// Some 10 GB.
fn bomb(line: &str) -> Vec<u8> {
    let mut member = GzEncoder::new(Vec::new(), Compression::best());
    member.write_all(line.repeat((10 << 20) / line.len()).as_bytes()).unwrap();
    member.finish().unwrap().repeat(1000)
}

#[test]
fn text_past_a_limit_is_refused_by_name() {
    let workspace = Workspace::new();
    workspace.write("one.tsv", "a\tx\n");
    let word = |id: usize| format!("{id}\tdog\t_\tNOUN\t_\t_\t{}\tnmod\t_\t_\n", id - 1);
    let (corpus, captions) = ("kg build FILE --out graph", "score one.tsv FILE");
    for (content, command, message) in [
        (bomb("\n"), corpus, "expands over the limit of 100 times"),
        (bomb("a\ta dog\n"), captions, "expands over the limit of 100 times"),
        (bomb("a"), corpus, "line is over the limit of 4 MiB"),
        ("dog ".repeat(500_000).into(), corpus, "over the limit of 1000 words"),
        ("a,".repeat(1_000_000).into(), "parse FILE", "over the limit of 1000 words"),
        (
            String::from_iter((1..2000).map(word)).into(),
            corpus,
            ":1001: the sentence is over the limit",
        ),
        (
            ("1-2147483647".to_owned() + &"\t_".repeat(9)).into(),
            corpus,
            ":1: the range ends at word 2147483647",
        ),
        ("{\"a\":".repeat(1_000_000).into(), captions, "recursion limit"),
        (("a = ".to_owned() + &"[".repeat(1_000_000)).into(), "config FILE", "recurs"),
    ] {
        workspace.write("FILE", content);
        capped(&workspace, command, 1, message);
    }
}

#[test]
fn text_just_within_the_limits_is_read() {
    let workspace = Workspace::new();
    workspace.write("long.txt", "a dog and ".repeat(333) + "\n" + &"x".repeat(4_000_000));
    capped(&workspace, "parse long.txt", 0, "");
    workspace.write("one.tsv", format!("a\t{}\nb\t{}\n", "a dog ".repeat(500), "x.".repeat(1900)));
    capped(&workspace, "score one.tsv one.tsv", 0, "");
    workspace
        .write("labels.csv", String::from_iter((0..300_000).map(|clip| format!("v{clip},dog\n"))));
    workspace.write("corpus.txt", "a dog is running in a park\n".repeat(9));
    capped(&workspace, "check --labels labels.csv --corpus corpus.txt", 0, "");
}

#[test]
fn pictures_and_arrays_past_a_limit_are_refused_by_name() {
    let workspace = Workspace::with_backbone();
    // A BMP's width and height lie at bytes 18 and 22.
    workspace.draw("huge.bmp", [0; 3]);
    let mut bytes = std::fs::read(workspace.path("huge.bmp")).unwrap();
    bytes[18..26].copy_from_slice(&[60_000u32.to_le_bytes(); 2].concat());
    workspace.write("huge.bmp", bytes);
    capped(&workspace, "extract huge.bmp --out a", 1, "over the limit of 120000000 pixels");

    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2000000000, 2000000000)}\n";
    workspace.write(
        "huge.npy",
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat(),
    );
    capped(&workspace, "extract huge.npy --out b", 1, "do not fit the shape");
    workspace.write("header.npy", b"\x93NUMPY\x02\0\xff\xff\xff\xff{");
    capped(&workspace, "extract header.npy --out c", 1, "not a NumPy array");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_huge_video_frame_is_refused() {
    let workspace = Workspace::new();
    let frame =
        [&b"YUV4MPEG2 W16000 H8000 F1:1 Cmono\nFRAME\n"[..], &vec![0; 128_000_000]].concat();
    workspace.write("huge.y4m", frame);
    capped(
        &workspace,
        "extract huge.y4m --out d --backbone capsprout/pixels",
        1,
        "over the limit of 120000000 pixels",
    );
}

#[test]
fn running_out_of_memory_gives_a_message() {
    let workspace = Workspace::new();
    // Their vectors take 6 GB.
    let triplets = (0..100_000).map(|number| format!("a{number}\tnext\tb{number}\n"));
    workspace.write("graph/train.txt", String::from_iter(triplets));
    let train = "kg train graph --out model --set links.dimensions=4096";
    capped(&workspace, train, 1, "error: out of memory (");
}

#[test]
fn twenty_thousand_distinct_labels_need_no_square_matrix() {
    let workspace = Workspace::new();
    let letter = |number: u32, place| char::from(b'a' + (number / 26u32.pow(place) % 26) as u8);
    let row = |number| {
        let name = String::from_iter((0..4).map(|place| letter(number, place)));
        format!("v{number},zq{name}k,object\n")
    };
    workspace.write("labels.csv", String::from_iter((0..20_000).map(row)));
    workspace.write("corpus.txt", "a dog is running in a park\n".repeat(9));
    let check = "check --labels labels.csv --corpus corpus.txt --set words.dimensions=16";
    capped(&workspace, check, 0, "");
}

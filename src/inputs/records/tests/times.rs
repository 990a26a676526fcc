use super::*;

#[test]
fn seconds_clock_times_and_frames_give_the_same_segment() {
    for (header, cells) in [
        ("start,end", "62.5,75"),
        ("Start Time,End Time", "1:02.5,1:15"),
        ("begin,stop", "\"00:01:02,500\",00:01:15.000"),
        ("start (ms),end (ms)", "62500,75000"),
        ("from,to", "1m2.5s,75 s"),
        ("onset,duration", "62.5,12.5"),
        ("start_frame,stop_frame,fps", "1250,1500,20"),
        ("in,out,fps", "00:01:02:10,00:01:15:00,20"),
        ("start_sec,end_sec,start_frame,end_frame", "62.5,75,1,2"),
        ("segment", "\"[62.5,75]\""),
        ("time", "1:02.5 - 1:15"),
    ] {
        for wanted in [Wanted::Labels, Wanted::Captions] {
            let table = format!("video,{},{header}\nb,dog,{cells}\n", wanted.noun());
            assert_everywhere(&table, wanted, "b@62.5-75=dog");
        }
    }
    let frames = "video,start_frame,end_frame,label\nb,30,90,dog\nc,,,cat\n";
    assert_everywhere(frames, Wanted::Labels, "b@30-90f=dog; c=cat");
    assert_eq!(training("b,1,2.5,dog\n", Wanted::Labels), "b@1-2.5=dog");
    assert_eq!(training("b\t1\t2.5\ta dog\n", Wanted::Captions), "b@1-2.5=a dog");
    assert_eq!(training("video;start;end;label\nb;1,5;2,5;dog\n", Wanted::Labels), "b@1.5-2.5=dog");
}

#[test]
fn a_spreadsheets_clock_times_are_read_and_doubted_if_they_lack_seconds() {
    let sheet = |end: f64| {
        let table = format!("video,start,end,label\nb,T{},T{},dog", 60.0 / 86400.0, end / 86400.0);
        read(workbook(&[("Sheet1", &table)]), Wanted::Labels).unwrap()
    };
    assert_eq!((summary(&sheet(75.5)), sheet(75.5).warnings), ("b@60-75.5=dog".into(), vec![]));
    assert!(sheet(4500.0).warnings[0].contains("every time is whole minutes"));
}

#[test]
fn a_bad_time_names_its_line() {
    for (cells, expected) in [
        ("5,3", "the segment \"b@5-3\" does not end after it starts"),
        ("5,", "the row has a start but no end"),
        ("-1,3", "\"-1\" is not a time"),
        ("2024-05-01,2024-05-02", "\"2024-05-01\" is not a time"),
        ("1,\"1,500\"", "\"1,500\" could have a decimal comma"),
        ("0:00:01:05,0:00:02:00", "\"0:00:01:05\" is a timecode"),
    ] {
        let table = format!("video,start,end,label\na,1,2,cat\nb,{cells},dog\n");
        assert_refused(&table, Wanted::Labels, &format!(":3: {expected}"));
    }
}

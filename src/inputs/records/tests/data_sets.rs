//! Files in the shapes that data sets and labelling tools give them.

use std::collections::BTreeSet;

use super::*;

fn named(labels: &str, classes: &str) -> Result<String> {
    let mut records = read(labels, Wanted::Labels)?;
    records.name_classes(&Classes::read(file_with(classes).path())?)?;
    Ok(summary(&records))
}

#[test]
fn numbered_classes_are_named_or_refused() {
    let names = "dog\ncat\n";
    for (labels, expected) in [
        ("train/a (1).mp4 0\ntrain/b.mp4 1\n", "train/a (1).mp4=dog; train/b.mp4=cat"),
        ("day1/a.mp4 1\nday2/b.mp4 0\n", "day1/a.mp4=cat; day2/b.mp4=dog"),
        ("Cat/a.avi 1\n", "Cat/a.avi=Cat"),
        ("a.mp4 0 1\n", "a.mp4=dog+cat"),
        ("frames/a 120 1\nframes/b 90 0\n", "frames/a=cat; frames/b=dog"),
        ("a,1\nb,2\n", "a=dog; b=cat"),
        (r#"{"a": 0, "b": [0, 1]}"#, "a=dog; b=dog+cat"),
    ] {
        assert_eq!(named(labels, names).unwrap(), expected);
    }
    let message = named("a,0\nb,7\n", names).unwrap_err().to_string();
    assert!(message.contains(":2: class 7 has no name"), "{message}");
    let is_refused =
        |labels| read(labels, Wanted::Labels).unwrap().refuse_numbered_classes().is_err();
    assert!(is_refused("a,17\nb,3\n") && is_refused("x/a.avi 1\nx/b.avi 2\ny/c.avi 2\n"));
    assert!(!is_refused("x/a.avi 1\ny/b.avi 2\n") && !is_refused("a,1984\nb,dune\nc,emma\n"));
}

#[test]
fn timed_labels_are_read_as_data_sets_keep_them() {
    for (content, expected) in [
        (
            "narration_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,stop_frame,narration,verb,verb_class,noun,noun_class\n\
             K_0,K,00:00:02.1,00:00:01.50,00:00:03.00,90,180,peel the egg,peel,4,egg,9\n",
            "K@1.5-3=peel+egg",
        ),
        (
            r#"{"version": "1", "taxonomy": [{"nodeName": "Rowing"}], "database": {
                "a": {"subset": "training", "duration": 9, "url": "u", "annotations": [
                    {"segment": [1, 2.5], "label": "Rowing"}, {"segment": [4, 8], "label": "Diving"}]},
                "b": {"subset": "validation", "annotations": [{"segment": [0, 1], "label": "Rowing"}]},
                "c": {"subset": "testing", "annotations": []}}}"#,
            "a@1-2.5=Rowing; a@4-8=Diving",
        ),
        (
            "id,scene,script,objects,descriptions,actions,length\nQ,Hall,x,cup;door,y;z,c001 0.00 4.50;c012 3.10 9.00,9.2\n",
            "Q@0-4.5=c001; Q@3.1-9=c012",
        ),
        (
            "a,0902,0.1,0.2,0.5,0.9,12,0\na,0903,0.1,0.2,0.5,0.9,80,0\n",
            "a@900.5-903.5=12; a@901.5-904.5=80",
        ),
        ("label,youtube_id,time_start,time_end,split\nyoga,a,5,15,val\n", "a_000005_000015=yoga"),
        (
            r#"[{"id": 1, "data": {"video": "a.mp4"}, "annotations": [{"id": 1, "result": [
                {"value": {"ranges": [{"start": 1, "end": 24}], "timelinelabels": ["Dog"]}},
                {"value": {"start": 2, "end": 3.5, "labels": ["Cat"]}}]}]},
                {"id": 2, "data": {"video": "b.mp4"}, "annotations": [{"was_cancelled": true, "result": [{"value": {"choices": ["Cow"]}}]}]}]"#,
            "a.mp4@0-24f=Dog; a.mp4@2-3.5=Cat; b.mp4=",
        ),
    ] {
        assert_eq!(training(content, Wanted::Labels), expected);
    }
}

#[test]
fn captions_are_read_as_data_sets_keep_them() {
    for (content, expected) in [
        (
            r#"{"v_a": {"duration": 5, "timestamps": [[0, 2], [2, 5]], "sentences": ["x", " y"]}}"#,
            "v_a@0-2=x; v_a@2-5=y",
        ),
        (
            r#"{"database": {"a": {"subset": "training", "annotations": [{"id": 0, "segment": [1, 2], "sentence": "x"}]}}}"#,
            "a@1-2=x",
        ),
        ("Q 0.0 6.5##a man sits, then eats.\n", "Q@0-6.5=a man sits, then eats."),
        ("id,script,descriptions,actions\nQ,s,x;y,c001 0 4.5\n", "Q=x+y"),
        ("{\"file_name\": \"a.mp4\", \"text\": \"x\"}\n", "a.mp4=x"),
        (r#"[{"image": "a.jpg", "caption": "x"}]"#, "a.jpg=x"),
        ("image_name| comment_number| comment\na.jpg| 0| x, y\n", "a.jpg=x, y"),
        (
            r#"{"dataset": "d", "images": [
                {"filepath": "val2014", "filename": "a.jpg", "cocoid": 4, "split": "restval", "sentences": [{"raw": "x", "tokens": ["x"]}]},
                {"filepath": "val2014", "filename": "b.jpg", "cocoid": 5, "split": "test", "sentences": [{"raw": "y"}]}]}"#,
            "a.jpg=x",
        ),
    ] {
        assert_eq!(training(content, Wanted::Captions), expected);
    }
    let unpaired = r#"{"a": {"timestamps": [[0, 1], [1, 2]], "sentences": ["x"]}}"#;
    assert_refused(unpaired, Wanted::Captions, "2 pairs of times but 1 caption");
}

#[test]
fn a_folder_of_lists_gives_the_training_clips_of_one_split() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("brush_hair_test_split1.txt", "a (b).avi 1 \r\nc.avi 2 \r\n\r\nd.avi 0\r\n"),
        ("brush_hair_test_split2.txt", "c.avi 1\nd.avi 3\n"),
        ("trainlist03.txt", "YoYo/v 1.avi 101\r\nArchery/v2.avi\r\n"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let read = |split| {
        let mut records = Records::read(folder.path(), Wanted::Labels, split)?;
        let held_out = records.keep(Split::Train).len();
        Ok::<_, Error>((summary(&records), held_out))
    };
    assert_eq!(read(1).unwrap(), ("brush_hair/a (b).avi=brush_hair".into(), 2));
    assert_eq!(read(3).unwrap(), ("YoYo/v 1.avi=YoYo; Archery/v2.avi=Archery".into(), 0));
    assert!(read(2).unwrap_err().to_string().contains("split2.txt:2: found \"d.avi 3\""));
    assert!(read(4).unwrap_err().to_string().contains("no trainlist04.txt"));
}

#[test]
#[ignore = "needs CAPSPROUT_DATA"]
fn the_data_sets_own_lists_give_their_published_sizes() {
    let formats = base::testing::research_data("formats");
    for (name, expected) in [
        ("hmdb51", (3570, 51)),
        ("ucf101", (9537, 101)),
        ("ucf101/testlist01.txt", (3783, 101)),
        ("kinetics-400.csv", (220, 20)),
    ] {
        let labels = crate::inputs::read_labels(&formats.join(name)).unwrap();
        let classes: BTreeSet<_> = labels.iter().map(|label| &label.text).collect();
        assert_eq!((labels.len(), classes.len()), expected, "{name}");
    }
}

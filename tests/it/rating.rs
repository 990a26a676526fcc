//! The blind rating page, and its tally.

use crate::support::{Workspace, json};

#[test]
#[ignore = "needs CAPSPROUT_PYTHON"]
fn a_person_rates_blind_and_the_tally_names_the_winner() {
    let workspace = Workspace::new();
    let captions = |text: &str| String::from_iter((0..12).map(|clip| format!("c{clip}\t{text}\n")));
    workspace.write(
        "alpha.tsv",
        captions("good </script><img src=x onerror=alert(1)>") + "same\tas ever\n",
    );
    workspace.write("omega.tsv", captions("bad") + "same\tas ever\n");
    (0..10).for_each(|clip| workspace.draw(&format!("clips/c{clip}.png"), [20 * clip, 0, 0]));
    workspace.write("clips/c0.png", "torn");
    workspace.refuses("rate alpha.tsv alpha.tsv --out page.html", 1, "nothing to compare");
    workspace.refuses("rate alpha.tsv omega.tsv --out omega.tsv", 1, "must end in .html");
    let said = workspace.run("rate alpha.tsv omega.tsv --videos clips --out page.html").err;
    assert!(
        said.contains("share 13 clips, and their captions differ for 12")
            && said.contains("2 clips have no file"),
        "{said}"
    );
    assert!(!workspace.read("page.html").contains("alpha.tsv"));

    let sides = workspace.python("rate.py", &["page.html", "ratings.json"]);
    assert!(sides.contains("left") && sides.contains("right"), "{sides}");
    let tally = json(&workspace.run("tally ratings.json ratings.json --json").out);
    assert_eq!(tally["systems"], json(r#"["alpha.tsv", "omega.tsv"]"#));
    assert_eq!(
        (&tally["fluency"]["wins"], &tally["relevance"]["ties"]),
        (&json("[20, 0]"), &json("18"))
    );
    workspace.write("ratings.json", workspace.read("ratings.json").replace("\"c3\"", "\"c99\""));
    workspace.refuses("tally ratings.json", 1, "a clip that its page did not have");
}

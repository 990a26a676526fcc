//! One model serving many calls, and jobs that are cancelled apart.

use std::path::PathBuf;

use capsprout::{
    Cancel, CaptionOptions, Clips, Config, Device, Error, Event, FeatureStore, Frame, Inputs, Model,
};

use crate::languages::{HASTY, trained};
use crate::support::{QUICK, Workspace};

fn frame(path: PathBuf) -> Frame {
    let image = image::open(path).unwrap().into_rgb8();
    Frame::from_rgb(image.width(), image.height(), image.into_raw()).unwrap()
}

#[test]
fn threads_share_one_model_each_with_its_own_options() {
    let workspace = trained();
    workspace.run(&format!("transfer run --to es --parallel p.en p.es {HASTY}"));
    let load = || Model::load(workspace.path("run"), Device::Cpu).unwrap();
    let store = FeatureStore::open(workspace.path("features")).unwrap();
    let mut options = [(); 3].map(|()| CaptionOptions::default());
    options[1].set("captioner.max_words", "2").unwrap();
    options[2].language = Some("es".into());
    let caption = |model: &Model, options| {
        model.caption_with(Clips::Stored(&store, Some(&store.ids()[..8])), options, |_| {}).unwrap()
    };
    let alone = options.each_ref().map(|options| caption(&load(), options));
    assert!(alone[0] != alone[1] && alone[0] != alone[2]);

    let model = &load();
    std::thread::scope(|scope| {
        for (options, expected) in options.iter().zip(&alone).cycle().take(9) {
            scope.spawn(move || assert_eq!(caption(model, options), *expected));
        }
    });
}

#[test]
fn frames_in_memory_get_the_captions_of_their_files_and_of_a_store() {
    let workspace = trained();
    let model = Model::load(workspace.path("run"), Device::Cpu).unwrap();
    let folders = ["test0", "test1"].map(|id| workspace.path("new-clips").join(id));
    let frames = folders.each_ref().map(|folder| {
        Vec::from_iter((1..=4).map(|number| frame(folder.join(format!("frame{number}.png")))))
    });
    workspace
        .run("extract new-clips/test0 new-clips/test1 --out store --backbone capsprout/pixels");
    let store = FeatureStore::open(workspace.path("store")).unwrap();
    let caption = |clips| model.caption_with(clips, &CaptionOptions::default(), |_| {});
    let [given, read, stored] =
        [Clips::Frames(&frames), Clips::Files(&folders), Clips::Stored(&store, None)]
            .map(|clips| Vec::from_iter(caption(clips).unwrap().candidates.into_values()));
    assert!(given.len() == 2 && given[0] != given[1] && given == read && given == stored);

    let empty = [vec![]];
    assert!(caption(Clips::Frames(&empty)).unwrap_err().to_string().contains("has no frames"));
    for (width, bytes) in [(2, 5), (2, 7), (0, 0)] {
        assert!(Frame::from_rgb(width, 1, vec![0; bytes]).is_err());
    }
}

#[test]
fn the_backbone_is_loaded_once() {
    let workspace = Workspace::new();
    workspace.add_fixture("run-v3", "run");
    workspace.add_fixture("backbones/siglip", "backbone");
    // The fixture's run knows this tiny model by the hub's name, and a folder goes by its weights.
    workspace.run("extract run/pictures --out store --backbone backbone");
    let described = workspace.read("store/features.toml");
    let name = described.split('"').nth(1).unwrap();
    let metadata = workspace.read("run/model/model.json");
    workspace
        .write("run/model/model.json", metadata.replace("google/siglip-base-patch16-224", name));

    let mut model = Model::load(workspace.path("run"), Device::Cpu).unwrap();
    model.set("backbone.model", workspace.path("backbone").to_str().unwrap()).unwrap();
    let pictures = [workspace.path("run/pictures")];
    let first = model.caption_files(&pictures, |_| {}).unwrap();
    std::fs::remove_dir_all(workspace.path("backbone")).unwrap();
    assert_eq!(model.clone().caption_files(&pictures, |_| {}).unwrap(), first);
}

#[test]
fn cancelling_one_job_leaves_another_running_and_the_first_goes_on_later() {
    let (workspace, mut config) = (Workspace::new(), Config::load("demo").unwrap());
    for (key, value) in QUICK.split(' ').filter_map(|word| word.split_once('=')) {
        config.set(key, value).unwrap();
    }
    let train = |run: &str, cancel: &Cancel, is_cancelled: bool| {
        let on_event = |event: &Event| {
            if is_cancelled && matches!(event, Event::Iteration(_)) {
                cancel.cancel();
            }
        };
        cancel.run(|| {
            capsprout::train(
                &config,
                &Inputs::default(),
                workspace.path(run),
                Device::Cpu,
                on_event,
            )
        })
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| train("other", &Cancel::default(), false));
        assert!(matches!(train("run", &Cancel::default(), true), Err(Error::Interrupted)));
        other.join().unwrap().unwrap();
    });
    train("run", &Cancel::default(), false).unwrap();
    assert_eq!(workspace.files("run/model"), workspace.files("other/model"));
}

//! A top-level module may import only those that `lib.rs` lists before it.

use std::path::Path;

use regex::Regex;

use crate::support::Workspace;

/// What follows each `crate::`, or each `super::` that climbs out of a module `depth` levels down.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let code = Regex::new("//.*").unwrap().replace_all(code, "");
    let root = Regex::new(&format!(r"(?:crate::|(?:super::){{{depth}}})(\w+|\{{[^;]*)")).unwrap();
    let inner_paths = Regex::new(r"::(\w+|\{[^{}]*\})").unwrap();
    let heads =
        root.captures_iter(&code).map(|path| inner_paths.replace_all(&path[1], "").into_owned());
    let names = |heads: String| {
        Vec::from_iter(
            heads
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .filter(|name| !name.is_empty())
                .map(String::from),
        )
    };
    heads.flat_map(names).collect()
}

#[test]
fn imports_are_found_in_every_form() {
    let code = "use crate::{run, job::{ranks, Events}}; // crate::api\nsuper::super::model::f(super::g());";
    assert_eq!(imports(code, 2), ["run", "job", "model"]);
}

#[test]
fn no_module_imports_a_later_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let declared = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let modules = Vec::from_iter(declared.captures_iter(&root).map(|line| line[1].to_owned()));
    assert!((2..=14).contains(&modules.len()), "{modules:?}");
    // The last may use them all. The others may not even use what `lib.rs` exports, which could be from any.
    for (index, module) in modules.iter().enumerate().take(modules.len() - 1) {
        for (path, code) in Workspace::new().files(source.join(module).to_str().unwrap()) {
            let depth = path.components().count() + usize::from(!path.ends_with("mod.rs"));
            for name in imports(&String::from_utf8_lossy(&code), depth) {
                assert!(
                    modules[..=index].contains(&name),
                    "{module}/{} imports {name}",
                    path.display()
                );
            }
        }
    }
}

//! The graph in other programs' formats.

use std::collections::BTreeSet;
use std::path::Path;

use base::{Counter, Result};

use super::Graph;
use super::graph::GRAPH_FILE;
use super::model_folder;
use super::triplets::Splits;
use crate::inputs::guarded;

/// A format for [`export`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A table of head, relation, tail and count, with a header.
    Tsv,
    /// Graphviz's language.
    Dot,
    /// GraphML, for Gephi, Cytoscape and NetworkX.
    GraphMl,
}

/// Head, relation and tail, with a count.
type Edge<'a> = (&'a [String; 3], u32);

/// The triplets of a graph folder or a run that were seen at least `min_count` times, commonest
/// first. A noun–verb pair is a node of its own, such as `man + to play`.
pub fn export(folder: &Path, format: Format, min_count: u32) -> Result<String> {
    let folder = model_folder(folder)?;
    let mut counts = Counter::default();
    if folder.join(GRAPH_FILE).exists() {
        let graph = Graph::load(&folder)?;
        let names = graph.entity_names();
        graph
            .edges()
            .for_each(|edge| counts.add(edge.triplet.names(&names, &graph.relations), edge.count));
    } else {
        counts = Splits::read(&folder)?.all().cloned().collect();
    }
    let edges: Vec<Edge> =
        counts.ranked().into_iter().take_while(|edge| edge.1 >= min_count).collect();
    let lines = match format {
        Format::Tsv => tsv(&edges),
        Format::Dot => dot(&edges),
        Format::GraphMl => graph_ml(&edges),
    };
    Ok(lines.join("\n") + "\n")
}

fn tsv(edges: &[Edge]) -> Vec<String> {
    let cell = |name: &String| match guarded(name) {
        cell if cell.contains('"') => format!("\"{}\"", cell.replace('"', "\"\"")),
        cell => cell.into_owned(),
    };
    let rows = edges
        .iter()
        .map(|(names, count)| format!("{}\t{count}", names.each_ref().map(cell).join("\t")));
    std::iter::once("head\trelation\ttail\tcount".to_owned()).chain(rows).collect()
}

fn dot(edges: &[Edge]) -> Vec<String> {
    // Graphviz reads HTML's entities even in plain labels.
    let quoted =
        |name: &String| name.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let rows = edges.iter().map(|(names, count)| {
        let [head, relation, tail] = names.each_ref().map(quoted);
        format!("  \"{head}\" -> \"{tail}\" [label=\"{relation}\", count={count}];")
    });
    std::iter::once("digraph capsprout {".to_owned()).chain(rows).chain(["}".to_owned()]).collect()
}

fn graph_ml(edges: &[Edge]) -> Vec<String> {
    // XML 1.0 has no way to write control characters.
    let escaped = |name: &str| {
        let unwritable =
            |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
        name.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace(unwritable, "\u{fffd}")
    };
    let nodes: BTreeSet<&String> =
        edges.iter().flat_map(|([head, _, tail], _)| [head, tail]).collect();
    let nodes: Vec<&String> = nodes.into_iter().collect();
    let node = |name: &String| nodes.partition_point(|&other| other < name);
    let mut lines: Vec<String> = [
        r#"<?xml version="1.0" encoding="UTF-8"?>"#,
        r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#,
        r#"  <key id="label" for="node" attr.name="label" attr.type="string"/>"#,
        r#"  <key id="relation" for="edge" attr.name="relation" attr.type="string"/>"#,
        r#"  <key id="count" for="edge" attr.name="count" attr.type="long"/>"#,
        r#"  <graph id="capsprout" edgedefault="directed">"#,
    ]
    .map(String::from)
    .into();
    for (number, name) in nodes.iter().enumerate() {
        lines.push(format!(
            r#"    <node id="n{number}"><data key="label">{}</data></node>"#,
            escaped(name)
        ));
    }
    for ([head, relation, tail], count) in edges {
        let data = format!(
            r#"<data key="relation">{}</data><data key="count">{count}</data>"#,
            escaped(relation)
        );
        lines.push(format!(
            r#"    <edge source="n{}" target="n{}">{data}</edge>"#,
            node(head),
            node(tail)
        ));
    }
    lines.extend(["  </graph>", "</graphml>"].map(String::from));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_every_format() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("train.txt"), "=SUM(A1)\t<b>&\tsay \"hi\"\\\n").unwrap();
        let exported = |format| export(folder.path(), format, 1).unwrap();
        assert_eq!(
            exported(Format::Tsv),
            "head\trelation\ttail\tcount\n'=SUM(A1)\t<b>&\t\"say \"\"hi\"\"\\\"\t1\n"
        );
        assert!(
            exported(Format::Dot)
                .contains(r#""=SUM(A1)" -> "say \"hi\"\\" [label="<b>&amp;", count=1];"#)
        );
        assert!(exported(Format::GraphMl).contains(
            r#"<edge source="n0" target="n1"><data key="relation">&lt;b&gt;&amp;</data>"#
        ));
        assert_eq!(export(folder.path(), Format::Dot, 2).unwrap(), "digraph capsprout {\n}\n");
    }
}

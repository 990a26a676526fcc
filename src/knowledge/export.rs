//! The graph in other programs' formats.

use std::collections::BTreeSet;
use std::path::Path;

use base::{Counter, Result};

use super::triplets::Splits;
use super::{GRAPH_FILE, Graph, model_folder};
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
        for edge in graph.edges() {
            counts.add(edge.triplet.names(&names, &graph.relations), edge.count);
        }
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
    let row = |(names, count): &Edge| format!("{}\t{count}", names.each_ref().map(cell).join("\t"));
    let rows = edges.iter().map(row);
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
        let unwritable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
        let name = name.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        name.replace(unwritable, "\u{fffd}")
    };
    let nodes = edges.iter().flat_map(|([head, _, tail], _)| [head, tail]);
    let nodes = Vec::from_iter(BTreeSet::from_iter(nodes));
    let node = |name: &String| nodes.partition_point(|&other| other < name);
    let header = r#"<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="label" for="node" attr.name="label" attr.type="string"/>
  <key id="relation" for="edge" attr.name="relation" attr.type="string"/>
  <key id="count" for="edge" attr.name="count" attr.type="long"/>
  <graph id="capsprout" edgedefault="directed">"#;
    let mut lines = vec![header.to_owned()];
    for (id, name) in nodes.iter().map(|name| escaped(name)).enumerate() {
        lines.push(format!(r#"    <node id="n{id}"><data key="label">{name}</data></node>"#));
    }
    for ([head, relation, tail], count) in edges {
        let (head, relation, tail) = (node(head), escaped(relation), node(tail));
        let data =
            format!(r#"<data key="relation">{relation}</data><data key="count">{count}</data>"#);
        lines.push(format!(r#"    <edge source="n{head}" target="n{tail}">{data}</edge>"#));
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
        let row = "'=SUM(A1)\t<b>&\t\"say \"\"hi\"\"\\\"\t1";
        assert_eq!(exported(Format::Tsv), format!("head\trelation\ttail\tcount\n{row}\n"));
        let edge = r#""=SUM(A1)" -> "say \"hi\"\\" [label="<b>&amp;", count=1];"#;
        assert!(exported(Format::Dot).contains(edge));
        let edge = r#"<edge source="n0" target="n1"><data key="relation">&lt;b&gt;&amp;</data>"#;
        assert!(exported(Format::GraphMl).contains(edge));
        assert_eq!(export(folder.path(), Format::Dot, 2).unwrap(), "digraph capsprout {\n}\n");
    }
}

//! Names for numbered classes.

mod forms;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base::{Error, Result, quoted};

use super::composed;
use super::records::{Records, class_number};
use super::table::plain_name;
use super::text::TextFile;
use super::workbook::read_sheets;
use forms::{Entry, of_rows, of_text};

const FORM: &str = "write one name a line, or a number and a name";

pub(crate) struct Classes {
    path: PathBuf,
    names: BTreeMap<i64, String>,
    /// The file has no numbers, so its names were counted from 0.
    is_counted: bool,
}

impl Classes {
    /// Reads names, one a line; numbers and names, in either order; a table with a header; a JSON
    /// list or map; or AVA's `.pbtxt`.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let file = TextFile::open(path)?;
        let entries = if file.is_workbook() {
            let rows = read_sheets(path)?.into_iter().next().map(|sheet| sheet.rows);
            of_rows(rows.unwrap_or_default())
        } else {
            of_text(path, &file.text()?)?
        };
        let is_counted = entries.iter().all(|entry| entry.number.is_none());
        let mut names = BTreeMap::new();
        for (Entry { line, number, name }, index) in entries.into_iter().zip(0..) {
            let error = |problem: String| Error::at_line(path, line, problem);
            let number = number.or(is_counted.then_some(index)).filter(|_| !name.is_empty());
            let number = number
                .ok_or_else(|| error(format!("this class lacks its number or its name; {FORM}")))?;
            if let Some(other) = names.insert(number, composed(&name).into_owned()) {
                let known = format!("class {number} is already {}", quoted(&other));
                return Err(error(format!("{known}; give each number one name")));
            }
        }
        if names.is_empty() {
            return Err(Error::in_file(path, format!("there are no classes; {FORM}")));
        }
        let numbers = names.values().filter(|name| name.parse::<i64>().is_ok());
        if 2 * numbers.count() > names.len() {
            return Err(Error::in_file(path, format!("it has numbers but no names; {FORM}")));
        }
        Ok(Self { path: path.into(), names, is_counted })
    }
}

impl Records {
    /// Every label, with its line.
    fn labels(&self) -> impl Iterator<Item = (Option<usize>, &str)> {
        self.rows.iter().flat_map(|row| row.texts.iter().map(|label| (row.line, &*label.text)))
    }

    /// A list such as `Folder/clip.avi 3` is labelled by its folders only if `classes` has all
    /// their names. Otherwise the numbers become the labels.
    fn number_unknown_folders(&mut self, classes: &Classes) {
        let known = BTreeSet::from_iter(classes.names.values().map(|name| plain_name(name)));
        let mut folders =
            self.rows.iter().filter(|row| row.folder_number.is_some()).flat_map(|row| &row.texts);
        if folders.all(|folder| known.contains(&plain_name(&folder.text))) {
            return;
        }
        for row in &mut self.rows {
            if let Some((label, number)) = row.texts.first_mut().zip(row.folder_number.take()) {
                label.text = number;
            }
        }
    }

    /// Gives each label that is a number its name.
    pub(crate) fn name_classes(&mut self, classes: &Classes) -> Result<()> {
        self.number_unknown_folders(classes);
        let used = BTreeSet::from_iter(self.labels().filter_map(|(_, label)| class_number(label)));
        let file = classes.path.display();
        let (Some(&least), Some(&most)) = (used.first(), used.last()) else {
            self.notes.push(format!("its labels are names, so {file} is not needed"));
            return Ok(());
        };
        let count = classes.names.len() as i64;
        let first = i64::from(classes.is_counted && least >= 1 && most == count);
        if first == 1 {
            let reason = format!("its classes run up to {count}");
            self.notes.push(format!("{reason}, so the names in {file} are counted from 1"));
        } else if classes.is_counted && least >= 1 {
            self.warnings.push(format!(
                "it has no class 0, and the names in {file} are counted from 0; if they count from 1, write each one's number before it"
            ));
        }
        for row in &mut self.rows {
            for label in &mut row.texts {
                let Some(number) = class_number(&label.text) else { continue };
                let Some(name) = classes.names.get(&(number - first)) else {
                    let missing = format!("class {} has no name", label.text);
                    let problem = format!("{missing} among the {count} in {file}; add it there");
                    return Err(Error::at_line(&self.path, row.line, problem));
                };
                label.text.clone_from(name);
            }
        }
        Ok(())
    }

    /// Refuses labels that are mostly numbers, since captions need words. A few, like "1984", pass.
    pub(crate) fn refuse_numbered_classes(&self) -> Result<()> {
        let numbered = || self.labels().filter(|(_, label)| class_number(label).is_some());
        let are_most = 2 * numbered().count() > self.labels().count();
        let Some((line, label)) = numbered().next().filter(|_| are_most) else { return Ok(()) };
        let problem = format!("the labels are numbers, such as {}", quoted(label));
        let fix = "give their names with --classes FILE, one a line";
        Err(Error::at_line(&self.path, line, format!("{problem}, and captions need words; {fix}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    fn read(text: &str) -> Result<Vec<(i64, String)>> {
        Ok(Classes::read(file_with(text).path())?.names.into_iter().collect())
    }

    #[test]
    fn numbers_alone_are_no_names() {
        let message = read("id\n0\n1\n").unwrap_err().to_string();
        assert!(message.contains("numbers but no names"), "{message}");
    }

    #[test]
    fn every_form_gives_the_same_names() {
        for text in [
            "8 ball\n\nrow, slowly\n",
            "0 8 ball\n1 row, slowly\n",
            "c000 8 ball\nc001 row, slowly\n",
            "\"row, slowly\",1\n8 ball,0\n",
            "id,name,size\n0,8 ball,3\n1,\"row, slowly\",4\n",
            r#"["8 ball", "row, slowly"]"#,
            r#"{"row, slowly": "1", "8 ball": 0}"#,
            r#"{"id2label": {"0": "8 ball", "1": "row, slowly"}}"#,
            "item {\n  name: \"8 ball\"\n  id: 0\n}\nlabel {\n  name: \"row, slowly\"\n  label_id: 1\n}\n",
        ] {
            let expected = [(0, "8 ball".into()), (1, "row, slowly".into())];
            assert_eq!(read(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn errors_name_their_line() {
        for (text, expected) in [
            ("1 dog\n2 cat\nhorse\n", ":3: this class lacks its number"),
            ("1 dog\n1 cat\n", ":2: class 1 is already \"dog\""),
            ("\n", "there are no classes"),
        ] {
            let message = read(text).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}

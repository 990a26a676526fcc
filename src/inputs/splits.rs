//! Training, validation and test splits, as tables and folders name them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validate" | "validation" | "dev" | "eval" | "evaluation" => {
                Some(Self::Validation)
            }
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }

    /// Like `of_folder`, but also takes `test-dev` and `holdout`. Karpathy's `restval` is training
    /// data.
    pub(super) fn of_cell(cell: &str) -> Option<Self> {
        let letters = cell.replace(|letter: char| !letter.is_alphabetic(), "").to_lowercase();
        match letters.as_str() {
            "restval" | "trainval" => Some(Self::Train),
            "testdev" | "teststd" | "publictest" | "privatetest" | "testpublic" | "testprivate"
            | "holdout" | "heldout" => Some(Self::Test),
            _ => Self::of_folder(cell),
        }
    }

    /// Like `named`, but also takes `train_256` and `test-videos`, though not `train_station`.
    pub(crate) fn of_folder(name: &str) -> Option<Self> {
        let mut words =
            name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
        const FILLERS: [&str; 6] = ["set", "data", "videos", "clips", "frames", "images"];
        let is_filler = |word: &str| FILLERS.contains(&&*word.to_lowercase());
        Self::named(words.next()?).filter(|_| words.all(is_filler))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_may_number_or_qualify_its_part() {
        for (cells, expected) in [
            (&["Train", "train2014", "restval", "trainval"][..], Some(Split::Train)),
            (&["val_1", "Validation set", "eval"], Some(Split::Validation)),
            (&["test-dev", "public_test", "holdout", "test."], Some(Split::Test)),
            (&["0", "kitchen", "train station", ""], None),
        ] {
            cells.iter().for_each(|cell| assert_eq!(Split::of_cell(cell), expected, "{cell}"));
        }
    }
}

//! The parts of a data set, as tables and folders name them.

/// A part of a data set.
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

    /// Also `val_1` and `test-dev`. Karpathy's `restval` is trained on.
    pub(super) fn of_cell(cell: &str) -> Option<Self> {
        let letters: String =
            cell.chars().filter(|letter| letter.is_alphabetic()).collect::<String>().to_lowercase();
        match letters.as_str() {
            "restval" | "trainval" => Some(Self::Train),
            "testdev" | "teststd" | "publictest" | "privatetest" | "testpublic" | "testprivate"
            | "holdout" | "heldout" => Some(Self::Test),
            _ => Self::of_folder(cell),
        }
    }

    /// Also `train_256` and `test-videos`, but not `train_station`.
    pub(crate) fn of_folder(name: &str) -> Option<Self> {
        let mut words =
            name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
        let says_nothing = |word: &str| {
            ["set", "data", "videos", "clips", "frames", "images"].contains(&&*word.to_lowercase())
        };
        Self::named(words.next()?).filter(|_| words.all(says_nothing))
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

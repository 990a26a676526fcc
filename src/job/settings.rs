//! Declares each setting once: its name, type, default, allowed range and metadata.

/// A section of the config. A field is `name: type = default, range;`, the range optional.
macro_rules! settings {
    (
        $(#[$section_doc:meta])*
        $section:ident {
            $($(#[doc = $doc:literal])+ $name:ident: $kind:ty = $default:expr $(, $range:expr)?;)+
        }
    ) => {
        $(#[$section_doc])*
        #[derive(Clone, Debug, PartialEq, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct $section {
            $($(#[doc = $doc])+ pub(crate) $name: $kind,)+
        }

        impl Default for $section {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }

        impl $section {
            pub(crate) fn describe(&self) -> Vec<$crate::job::Setting> {
                vec![$($crate::job::Setting {
                    key: stringify!($name).into(),
                    doc: &[$($doc),+],
                    // JSON's scalars are TOML's too, and it prints an f32 without noise digits.
                    value: serde_json::to_string(&self.$name).unwrap_or_default(),
                    outside: None $(.or((!($range).contains(&self.$name))
                        .then(|| format!("{:?} to {:?}", ($range).start(), ($range).end()))))?,
                },)+]
            }
        }
    };
}
pub(crate) use settings;

pub(crate) struct Setting {
    pub(crate) key: String,
    pub(crate) doc: &'static [&'static str],
    /// As TOML.
    pub(crate) value: String,
    /// The allowed range, if the value is not in it.
    pub(crate) outside: Option<String>,
}

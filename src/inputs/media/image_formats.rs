//! What an image file's bytes say about its format, and about whether it is whole.

/// The name of a format that only ffmpeg decodes, whatever the file is called.
pub(super) fn for_ffmpeg(bytes: &[u8]) -> Option<&'static str> {
    match bytes.get(4..12)? {
        b"ftypavif" | b"ftypavis" => Some("AVIF"),
        b"ftypheic" | b"ftypheix" | b"ftyphevc" | b"ftypmif1" | b"ftypmsf1" => Some("HEIC"),
        b"JXL \r\n\x87\n" => Some("JPEG XL"),
        _ => bytes.starts_with(b"\xff\x0a").then_some("JPEG XL"),
    }
}

/// Whether a file of ISO boxes, as HEIC and AVIF are, ends before the end of its picture's data.
pub(super) fn has_cut_box(bytes: &[u8]) -> bool {
    let mut rest = bytes.get(4..8).filter(|name| name == b"ftyp").map_or(&[][..], |_| bytes);
    while let Some((length, after)) = rest.split_first_chunk() {
        let length = match u32::from_be_bytes(*length) {
            // A 64-bit length follows the box's type.
            1 => match after.get(4..).and_then(<[u8]>::first_chunk) {
                Some(long) => u64::from_be_bytes(*long),
                None => u64::MAX,
            },
            ..8 => return false,
            length => length.into(),
        };
        match rest.get(length.max(8) as usize..) {
            Some(_) if after.starts_with(b"mdat") => return false,
            Some(next) => rest = next,
            None => return true,
        }
    }
    false
}

/// Whether a JPEG has its end marker. Segments are skipped whole, since a thumbnail inside one has
/// such a marker too.
pub(super) fn has_jpeg_end(bytes: &[u8]) -> bool {
    let mut rest = bytes;
    while let Some(marker) = rest.iter().position(|&byte| byte == 0xff) {
        rest = &rest[marker + 1..];
        match *rest {
            [0xd9, ..] => return true,
            // Stuffing, restarts and the start have no length.
            [0x00 | 0x01 | 0xd0..=0xd8 | 0xff, ..] => {}
            [_, high, low, ..] => {
                let length = usize::from(u16::from_be_bytes([high, low]));
                rest = rest.get(1 + length..).unwrap_or_default();
            }
            _ => {}
        }
    }
    false
}

//! Runs ffmpeg as a subprocess, so that nothing is linked and a decoder's crash stays outside.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::images::MAX_PIXELS;
use crate::{Error, Result};

/// The longest that one call may take.
const TIME_LIMIT: Duration = Duration::from_secs(600);
/// How much of the end of ffmpeg's messages is kept.
const MESSAGE_BYTES: usize = 4096;
/// The demuxers that read nothing but their own file. Others, such as concat, hls and dash, open
/// whatever it names, and ffmpeg chooses them by content, whatever the file is called.
const SELF_CONTAINED: &str = "mov,matroska,avi,mpeg,mpegts,mpegtsraw,flv,live_flv,asf,asf_o,ogg,mxf,gxf,\
    lxf,dv,rm,ivr,nut,nsv,nuv,wtv,swf,ivf,obu,av1,h261,h263,h264,hevc,vvc,evc,m4v,mpegvideo,vc1,vc1test,\
    dirac,dnxhd,avs2,avs3,cavsvideo,mjpeg,mjpeg_2000,mpjpeg,smjpeg,mxg,ingenient,dhav,ifv,yuv4mpegpipe,\
    cine,ser,r3d,fits,pva,ty,vivo,bink,smk,flic,roq,thp,4xm,film_cpk,filmstrip,ipmovie,mtv,dxa,ea,iff,\
    gif,apng,jpegxl_anim,ico,gif_pipe,png_pipe,jpeg_pipe,jpegls_pipe,jpegxl_pipe,j2k_pipe,webp_pipe,\
    bmp_pipe,tiff_pipe,dpx_pipe,exr_pipe,hdr_pipe,psd_pipe,qoi_pipe,sgi_pipe,pcx_pipe,dds_pipe,\
    pam_pipe,pbm_pipe,pfm_pipe,pgm_pipe,ppm_pipe,wav,w64,aiff,caf,mp3,aac,flac";

/// `$CAPSPROUT_FFMPEG`, or the one on the path.
fn command() -> Command {
    let named = std::env::var_os("CAPSPROUT_FFMPEG").filter(|name| !name.is_empty());
    let mut command = Command::new(named.unwrap_or("ffmpeg".into()));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn require() -> Result<()> {
    command().arg("-version").output().map(drop).map_err(not_started)
}

/// The option that, set to `passthrough`, keeps frames from being repeated or dropped. Its new name
/// came with ffmpeg 5.1, and its old one went with 9.
pub(super) fn timing_option() -> &'static str {
    static HAS_NEW_NAME: LazyLock<bool> = LazyLock::new(|| {
        let help = command().args(["-h", "long"]).output();
        help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("-fps_mode"))
    });
    if *HAS_NEW_NAME { "-fps_mode" } else { "-vsync" }
}

fn not_started(cause: io::Error) -> Error {
    Error::Invalid(format!(
        "videos need ffmpeg, which did not start ({cause}); install it with `sudo apt install \
         ffmpeg`, `brew install ffmpeg` or `winget install ffmpeg`, or set CAPSPROUT_FFMPEG to \
         its path"
    ))
}

/// Reads the first video stream of `clip` that is no cover picture. Returns what `read` makes of
/// the output, and ffmpeg's last messages.
pub(super) fn run<T: Send>(
    clip: &Path,
    input_options: &[&str],
    output_options: &[&str],
    read: impl FnOnce(&mut dyn BufRead) -> io::Result<T> + Send,
) -> Result<(T, String)> {
    run_on("0:V:0", clip, input_options, output_options, read)?
        .ok_or_else(|| Error::in_file(clip, "there is no video in it; remove it"))
}

/// The same for any `stream`; `None` if the clip lacks it.
pub(super) fn run_on<T: Send>(
    stream: &str,
    clip: &Path,
    input_options: &[&str],
    output_options: &[&str],
    read: impl FnOnce(&mut dyn BufRead) -> io::Result<T> + Send,
) -> Result<Option<(T, String)>> {
    // With this prefix, a name is never an option or an address.
    let mut input = OsString::from("file:");
    input.push(clip);
    let mut child = command()
        .args(["-nostdin", "-loglevel", "warning", "-protocol_whitelist", "file"])
        .args(["-format_whitelist", SELF_CONTAINED, "-max_pixels", &MAX_PIXELS.to_string()])
        // The model needs the cores, and each decoding thread holds frames of its own.
        .args(["-filter_threads", "1", "-threads", "1"])
        .args(input_options)
        .arg("-i")
        .arg(input)
        .args(["-map", stream, "-threads", "1"])
        .args(output_options)
        .arg("pipe:1")
        .spawn()
        .map_err(not_started)?;
    let (Some(output), Some(errors)) = (child.stdout.take(), child.stderr.take()) else {
        return Err(not_started(io::ErrorKind::BrokenPipe.into()));
    };
    let (outcome, messages) = std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || sender.send(read(&mut BufReader::new(output))));
        let messages = scope.spawn(|| last_bytes(errors));
        let outcome = receiver.recv_timeout(TIME_LIMIT);
        if !matches!(outcome, Ok(Ok(_))) {
            let _ = child.kill();
        }
        (outcome, messages.join().unwrap_or_default())
    });
    let status = child.wait().map_err(Error::io(clip))?;
    let problem = match outcome {
        Ok(Ok(result)) if status.success() => return Ok(Some((result, messages))),
        Err(RecvTimeoutError::Timeout) => {
            format!("decoding is over the limit of {} seconds; cut the clip", TIME_LIMIT.as_secs())
        }
        Ok(Err(cause)) => format!("ffmpeg's output makes no sense ({cause}); install ffmpeg again"),
        _ if messages.contains("not on whitelist") => {
            "this is a playlist, or in another form that may open other files; name the videos \
             themselves or, if you trust it, convert it with `ffmpeg -i FILE clip.mp4`"
                .into()
        }
        _ if messages.contains("exceeds specified max pixel count") => {
            format!("its frames are over the limit of {MAX_PIXELS} pixels; scale it down")
        }
        _ if messages.contains("matches no streams") => return Ok(None),
        _ => {
            let last = messages.lines().last().and_then(|line| line.rsplit(": ").next());
            let cause = last.map_or(status.to_string(), |line| line.escape_debug().to_string());
            format!("ffmpeg cannot read it ({cause}); copy it again, or remove it")
        }
    };
    Err(Error::in_file(clip, problem))
}

/// Drains a stream, which would block its writer if it were left.
fn last_bytes(mut stream: impl Read) -> String {
    let mut kept = Vec::new();
    while stream
        .by_ref()
        .take(MESSAGE_BYTES as u64)
        .read_to_end(&mut kept)
        .is_ok_and(|count| count > 0)
    {
        kept.drain(..kept.len().saturating_sub(MESSAGE_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}

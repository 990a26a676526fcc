//! Runs ffmpeg as a subprocess, so that nothing is linked and a decoder's crash stays outside.

mod log;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use base::{Error, Result};

use super::images::MAX_PIXELS;
use crate::job::cancel;
pub(super) use log::Log;

/// The longest that one call may take, in seconds.
const TIME_LIMIT: u64 = 600;
/// How often a running call looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(100);
/// The first video stream that is no cover picture.
pub(super) const VIDEO: &str = "0:V:0";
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
    // Ctrl-C must not reach ffmpeg before the job hears of it, or a sound clip would seem damaged.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

pub(crate) fn require() -> Result<()> {
    static HAS_STARTED: OnceLock<()> = OnceLock::new();
    if HAS_STARTED.get().is_none() {
        command().arg("-version").output().map_err(not_started)?;
    }
    HAS_STARTED.get_or_init(|| ());
    Ok(())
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
    let ways = "`sudo apt install ffmpeg`, `brew install ffmpeg` or `winget install ffmpeg`";
    let fix = format!("install it with {ways}, or set CAPSPROUT_FFMPEG to its path");
    Error::Invalid(format!("videos need ffmpeg, which did not start ({cause}); {fix}"))
}

/// One call of ffmpeg on one file.
pub(super) struct Call<'a> {
    clip: &'a Path,
    command: Command,
    output_options: Vec<String>,
    /// Bytes that ffmpeg reads in place of the file.
    feed: Option<Box<dyn Read + Send>>,
}

impl<'a> Call<'a> {
    pub(super) fn new(clip: &'a Path) -> Self {
        let mut command = command();
        command
            .args(["-nostdin", "-hide_banner", "-nostats", "-loglevel", "level+info"])
            .args(["-format_whitelist", SELF_CONTAINED, "-max_pixels", &MAX_PIXELS.to_string()])
            // The model needs the cores, and each decoding thread holds frames of its own.
            .args(["-filter_threads", "1", "-threads", "1"]);
        Self { clip, command, output_options: vec![], feed: None }
    }

    pub(super) fn input(mut self, options: &[&str]) -> Self {
        self.command.args(options);
        self
    }

    pub(super) fn output(mut self, options: &[&str]) -> Self {
        self.output_options.extend(options.iter().map(|&option| option.into()));
        self
    }

    /// Starts reading near a timestamp of the file, in seconds. The caller's filters pick the
    /// exact place, since how ffmpeg counts from the start depends on its version and the format.
    pub(super) fn seek(self, timestamp: Option<f64>) -> Self {
        let Some(timestamp) = timestamp else { return self };
        self.input(&["-noaccurate_seek", "-seek_timestamp", "1", "-ss", &format!("{timestamp:.6}")])
    }

    pub(super) fn feed(self, format: &str, bytes: impl Read + Send + 'static) -> Self {
        Self { feed: Some(Box::new(bytes)), ..self.input(&["-f", format]) }
    }

    fn start(&mut self) -> Result<Child> {
        if cancel::is_asked() {
            return Err(Error::Interrupted);
        }
        let command = &mut self.command;
        if self.feed.is_some() {
            command.stdin(Stdio::piped()).args(["-protocol_whitelist", "pipe", "-i", "pipe:0"]);
        } else {
            // With this prefix, a name is never an option or an address.
            let mut input = OsString::from("file:");
            input.push(self.clip);
            command.args(["-protocol_whitelist", "file", "-i"]).arg(input);
        }
        command.args(&self.output_options).args(["-threads", "1", "pipe:1"]);
        command.spawn().map_err(not_started)
    }

    /// The output, to [`feed`](Self::feed) to another call. A failure only ends it early.
    pub(super) fn piped(mut self) -> Result<impl Read + Send + use<>> {
        self.command.stderr(Stdio::null());
        self.start().map(Piped)
    }

    /// What `read` makes of the output, and what ffmpeg said. `None` if a mapped stream is absent.
    pub(super) fn run<T: Send>(
        mut self,
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<T> + Send,
    ) -> Result<Option<(T, Log)>> {
        let mut child = self.start()?;
        let Self { clip, feed, .. } = self;
        let (Some(output), Some(errors)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(not_started(io::ErrorKind::BrokenPipe.into()));
        };
        let (outcome, log) = std::thread::scope(|scope| {
            if let Some((mut bytes, mut input)) = feed.zip(child.stdin.take()) {
                // ffmpeg closes the pipe when it has its frames, which is not an error.
                scope.spawn(move || drop(io::copy(&mut bytes, &mut input)));
            }
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move || sender.send(read(&mut BufReader::new(output))));
            let log = scope.spawn(|| Log::read(BufReader::new(errors)));
            let outcome = wait(&receiver);
            if !matches!(outcome, Some(Ok(_))) {
                let _ = child.kill();
            }
            (outcome, log.join().unwrap_or_default())
        });
        let status = child.wait().map_err(Error::io(clip))?;
        let problem = match outcome {
            // An interruption ends ffmpeg too, so neither its output nor its failure means anything.
            _ if cancel::is_asked() => return Err(Error::Interrupted),
            Some(Ok(result)) if status.success() => return Ok(Some((result, log))),
            None => format!("decoding is over the limit of {TIME_LIMIT} seconds; cut the clip"),
            Some(Err(why)) => {
                format!("ffmpeg's output makes no sense ({why}); install ffmpeg again")
            }
            _ if log.warnings.contains("matches no streams") => return Ok(None),
            _ => log.explain(status),
        };
        Err(Error::in_file(clip, problem))
    }
}

/// Ends its process when it is dropped.
struct Piped(Child);

impl Read for Piped {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.stdout.as_mut().map_or(Ok(0), |output| output.read(bytes))
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `None` at the time limit, or on Ctrl-C.
fn wait<T>(receiver: &Receiver<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed().as_secs() < TIME_LIMIT && !cancel::is_asked() {
        match receiver.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) => {}
            other => return other.ok(),
        }
    }
    None
}

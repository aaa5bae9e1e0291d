//! Atomic file output.

use crate::error::{Error, Result};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A longer chain of symbolic links is treated as a loop, as on Linux.
const MAX_SYMLINK_DEPTH: usize = 40;

/// Writes the file at `path` through `write`. A crash leaves either the old content or the new content.
///
/// A symbolic link is followed, even if it dangles. A read-only file is an error. A device, a pipe or
/// an open descriptor such as `/dev/stdout` is appended to, and a broken pipe is not an error.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let try_write = || match Destination::resolve(path)? {
        Destination::Special(target) => match write(&mut open_special_file(&target)?) {
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result,
        },
        Destination::File(target) => {
            let mut temp_file = TempFile::create_for(&target)?;
            write(temp_file.file())?;
            temp_file.commit(&target)
        }
    };
    try_write().map_err(|cause| Error::io("write", path, cause))
}

/// Returns the error that [`write_atomically`] would, without modifying `path`, so that a long
/// computation can fail early. On success, returns `path` with its symbolic links resolved.
pub fn check_writable(path: &Path) -> Result<PathBuf> {
    let try_write = || match Destination::resolve(path)? {
        Destination::Special(target) => check_write_access(&target).map(|()| target),
        Destination::File(target) => TempFile::create_for(&target).map(|_| target),
    };
    try_write().map_err(|cause| Error::io("write", path, cause))
}

/// The resolved target of a path.
enum Destination {
    /// A device, a pipe or an open descriptor, which must not be replaced.
    Special(PathBuf),
    /// A regular file, which may not exist yet.
    File(PathBuf),
}

impl Destination {
    fn resolve(path: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_SYMLINK_DEPTH {
            let ends_in_separator = path.to_string_lossy().ends_with(std::path::is_separator);
            if ends_in_separator || path.is_dir() {
                return Err(io::Error::new(ErrorKind::IsADirectory, "it is a directory"));
            }
            let missing_directory_error =
                || io::Error::new(ErrorKind::NotFound, "its directory does not exist");
            let (directory, name) =
                path.parent().zip(path.file_name()).ok_or_else(missing_directory_error)?;
            let directory = match directory.canonicalize() {
                Err(cause) if cause.kind() == ErrorKind::NotFound => {
                    return Err(missing_directory_error());
                }
                directory => directory?,
            };
            let target = directory.join(name);
            let metadata = match target.symlink_metadata() {
                Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Self::File(target)),
                metadata => metadata?,
            };
            // The OS ignores the read-only flag for root, but the user set it deliberately.
            if metadata.permissions().readonly() {
                return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
            }
            if is_descriptor_directory(&directory) || !(metadata.is_file() || metadata.is_symlink())
            {
                return Ok(Self::Special(target));
            }
            if metadata.is_file() {
                // A rename does not check write permission on the file that it replaces.
                return check_write_access(&target).map(|()| Self::File(target));
            }
            path = directory.join(target.read_link()?);
        }
        Err(io::Error::other("its symbolic links form a loop"))
    }
}

/// Whether the entries of `directory` are open file descriptors.
fn is_descriptor_directory(directory: &Path) -> bool {
    directory == Path::new("/dev/fd")
        || (directory.starts_with("/proc") && directory.ends_with("fd"))
}

/// Duplicates stdout or stderr if `target` is one of them. Reopening it would not advance the file
/// offset that the shell shares, and fails for a socket.
#[cfg(unix)]
fn duplicate_standard_stream(target: &Path) -> Option<io::Result<File>> {
    use std::os::fd::AsFd;
    let descriptor_directory = Path::new("/dev/fd").canonicalize().ok()?;
    let descriptor = match target.strip_prefix(descriptor_directory).ok()?.to_str()? {
        "1" => io::stdout().flush().and_then(|()| io::stdout().as_fd().try_clone_to_owned()),
        "2" => io::stderr().as_fd().try_clone_to_owned(),
        _ => return None,
    };
    Some(descriptor.map(File::from))
}

#[cfg(not(unix))]
fn duplicate_standard_stream(_: &Path) -> Option<io::Result<File>> {
    None
}

fn open_special_file(target: &Path) -> io::Result<File> {
    duplicate_standard_stream(target).unwrap_or_else(|| File::options().append(true).open(target))
}

/// Uses `access`, because opening a named pipe would block.
#[cfg(unix)]
fn check_write_access(target: &Path) -> io::Result<()> {
    use rustix::fs::{Access, access};
    duplicate_standard_stream(target)
        .map_or_else(|| Ok(access(target, Access::WRITE_OK)?), |stream| stream.map(drop))
}

#[cfg(not(unix))]
fn check_write_access(target: &Path) -> io::Result<()> {
    open_special_file(target).map(drop)
}

/// The file that receives the new content before it is renamed.
enum TempFile {
    /// An `O_TMPFILE` file, which the OS removes even if the process is killed.
    #[cfg(target_os = "linux")]
    Unnamed(File),
    Named(NamedTempFile),
}

impl TempFile {
    fn create_for(target: &Path) -> io::Result<Self> {
        let mut temp_file = Self::open_new(target).map_err(|cause| {
            let kind = cause.kind();
            io::Error::new(kind, format!("cannot create a file in its directory ({kind})"))
        })?;
        if let Ok(old_metadata) = target.metadata() {
            copy_owner_and_permissions(temp_file.file(), &old_metadata)?;
        }
        Ok(temp_file)
    }

    fn open_new(target: &Path) -> io::Result<Self> {
        // Not every file system supports `O_TMPFILE`, and linking such a file requires /proc.
        #[cfg(target_os = "linux")]
        if let Some(directory) = target.parent().filter(|_| Path::new("/proc/self/fd").is_dir()) {
            use rustix::fs::{Mode, OFlags, open};
            let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
            if let Ok(file) = open(directory, flags, Mode::from(0o666)) {
                return Ok(Self::Unnamed(file.into()));
            }
        }
        with_temp_name(target, |name| File::create_new(name)).map(Self::Named)
    }

    fn file(&mut self) -> &mut File {
        match self {
            #[cfg(target_os = "linux")]
            Self::Unnamed(file) => file,
            Self::Named(file) => file.as_file_mut(),
        }
    }

    fn commit(mut self, target: &Path) -> io::Result<()> {
        self.file().sync_all()?;
        let name = match self {
            // `linkat` cannot replace a file, so the file is linked to a temporary name first.
            #[cfg(target_os = "linux")]
            Self::Unnamed(file) => {
                use rustix::fs::{AtFlags, CWD, linkat};
                let source = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
                let create_link =
                    |name: &Path| Ok(linkat(CWD, &source, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
                with_temp_name(target, create_link)?.into_temp_path()
            }
            Self::Named(file) => file.into_temp_path(),
        };
        Ok(name.persist(target)?)
    }
}

/// Calls `create` with an unused name in the directory of `target`. The name is visible and
/// descriptive, in case the file is left behind.
fn with_temp_name<F>(
    target: &Path,
    create: impl FnMut(&Path) -> io::Result<F>,
) -> io::Result<NamedTempFile<F>> {
    let directory = target.parent().unwrap_or(target);
    tempfile::Builder::new().prefix("hueless-").suffix(".partial").make_in(directory, create)
}

fn copy_owner_and_permissions(file: &File, old_metadata: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Best effort: changing the owner requires root, and changing the group requires membership.
        let _ = fchown(file, Some(old_metadata.uid()), None);
        let _ = fchown(file, None, Some(old_metadata.gid()));
    }
    file.set_permissions(old_metadata.permissions())
}

//! Reading input files, and writing outputs without overwriting inputs.

use hueless::{Error, ReadOptions, Result, Table, check_writable, write_atomically};
use same_file::Handle;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub fn is_stdio(path: &Path) -> bool {
    path == Path::new("-")
}

/// Returns the file name of `path` for a report, which must not disclose local directories.
pub fn get_file_name(path: &Path) -> Option<String> {
    path.file_name().filter(|_| !is_stdio(path)).map(|name| name.to_string_lossy().into_owned())
}

/// Reclassifies `error` as an input error (exit status 2), for a path that the user supplied.
pub fn to_input_error(error: impl std::fmt::Display) -> Error {
    Error::input(error.to_string())
}

pub fn read_table(path: &Path, options: &ReadOptions) -> Result<Table> {
    if !is_stdio(path) {
        let convert_error = |error: hueless::ReadError| {
            if error.io_kind().is_some() { to_input_error(error) } else { error.into() }
        };
        return Table::read(path, options).map_err(convert_error);
    }
    let mut bytes = Vec::new();
    io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| Error::io("read", "standard input".as_ref(), error))?;
    Ok(Table::from_bytes(bytes, options)?)
}

/// Rejects `outputs` that are not writable, or that would overwrite one of `inputs` or each other.
pub fn check_output_paths(outputs: &[Option<&PathBuf>], inputs: &[&Path]) -> Result<()> {
    // Opening a named pipe would block or consume its content.
    let open_handle = |path: &Path| {
        if is_stdio(path) {
            Handle::stdin().ok()
        } else {
            path.is_file().then(|| Handle::from_path(path).ok()).flatten()
        }
    };
    let mut resolved_paths = Vec::new();
    for output in outputs.iter().flatten().filter(|output| !is_stdio(output)) {
        let reject = |reason: &str| {
            Err(Error::input(format!("cannot write {}: {reason}", output.display())))
        };
        let resolved_path = check_writable(output).map_err(to_input_error)?;
        if open_handle(output).is_some_and(|output| {
            inputs.iter().any(|input| open_handle(input).as_ref() == Some(&output))
        }) {
            return reject("it is an input of this command");
        } else if resolved_paths.contains(&resolved_path) {
            return reject("it is the path of two outputs");
        }
        resolved_paths.push(resolved_path);
    }
    Ok(())
}

/// Like [`check_output_paths`], but also rejects `-`, since the summary uses standard output.
pub fn check_auxiliary_paths(outputs: &[Option<&PathBuf>], data: &Path) -> Result<()> {
    if outputs.iter().flatten().any(|output| is_stdio(output)) {
        return Err(Error::input(
            "the summary is written to standard output, so the output path must be a file, not -",
        ));
    }
    check_output_paths(outputs, &[data])
}

/// Writes atomically to `path`, or to standard output, where a broken pipe is not an error.
pub fn write_output(
    path: Option<&PathBuf>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    if let Some(path) = path.filter(|path| !is_stdio(path)) {
        return write_atomically(path, write);
    }
    let mut writer = io::stdout().lock();
    match write(&mut writer).and_then(|()| writer.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write", "standard output".as_ref(), error))
        }
        _ => Ok(()),
    }
}

pub fn write_text(path: Option<&PathBuf>, text: &str) -> Result<()> {
    write_output(path, |writer| writer.write_all(text.as_bytes()))
}

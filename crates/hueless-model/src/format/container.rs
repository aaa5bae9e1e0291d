//! The file container: magic bytes, a version, a length and a checksum, followed by a bincode body.

use crate::limits::MAX_MODEL_BYTES;
use crate::{Error, ErrorKind, Result, require};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The header codec of one type of file.
pub struct Container {
    pub magic: &'static [u8; 8],
    /// The version that is written, and the latest that is read.
    pub version: u32,
    /// The file type's name in error messages.
    pub description: &'static str,
}

fn bincode_config() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<MAX_MODEL_BYTES>()
}

impl Container {
    /// Serializes `content`, and prepends the header.
    pub fn encode(&self, content: &impl Serialize) -> Result<Vec<u8>> {
        let body =
            bincode::serde::encode_to_vec(content, bincode_config()).map_err(Error::internal)?;
        let length = (body.len() as u64).to_le_bytes();
        let checksum = crc32fast::hash(&body).to_le_bytes();
        Ok([&self.magic[..], &self.version.to_le_bytes(), &length, &checksum, &body].concat())
    }

    pub fn corruption_error(
        &self,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Error {
        Error::new(ErrorKind::Input, cause)
            .with_context(format_args!("the {} file is corrupt", self.description))
    }

    /// Validates the header of `bytes`, and returns the version and the body.
    pub fn parse_header<'a>(&self, bytes: &'a [u8]) -> Result<(u32, &'a [u8])> {
        let Self { magic, version: latest_version, description } = *self;
        require!(!bytes.is_empty(), "the {description} file is empty");
        require!(
            bytes.iter().zip(magic).all(|(a, b)| a == b),
            "this is not a hueless {description} file"
        );
        let truncation_error = || {
            Error::input(format!(
                "the {description} file is truncated at {} bytes; copy it again, or recreate it",
                bytes.len()
            ))
        };
        let (version, remainder) = (bytes.get(magic.len()..))
            .and_then(<[u8]>::split_first_chunk)
            .ok_or_else(truncation_error)?;
        let version = u32::from_le_bytes(*version);
        require!(
            version <= latest_version,
            "the {description} file has format {version}, and this hueless reads formats up to \
             {latest_version}; upgrade hueless"
        );
        let (length, remainder) = remainder.split_first_chunk().ok_or_else(truncation_error)?;
        let (checksum, body) = remainder.split_first_chunk().ok_or_else(truncation_error)?;
        let (length, checksum) = (u64::from_le_bytes(*length), u32::from_le_bytes(*checksum));
        if (body.len() as u64) < length {
            return Err(truncation_error());
        }
        let message = if version == 0 {
            "the format must be at least 1, got 0".to_owned()
        } else if body.len() as u64 != length {
            format!("the body must have {length} bytes, got {}", body.len())
        } else if crc32fast::hash(body) != checksum {
            format!("the body does not match its checksum {checksum:08x}")
        } else {
            return Ok((version, body));
        };
        Err(self.corruption_error(message))
    }

    pub fn decode_body<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T> {
        let (content, byte_count) =
            bincode::serde::borrow_decode_from_slice(body, bincode_config())
                .map_err(|cause| self.corruption_error(cause))?;
        match body.len() - byte_count {
            0 => Ok(content),
            count => Err(self.corruption_error(format!("the body has {count} trailing bytes"))),
        }
    }

    /// Reads the file at `path`, and passes its bytes to `parse`. Every error names `path`.
    pub fn load<T>(&self, path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let mut bytes = Vec::new();
        let mut read_file = || {
            let mut file = File::open(path)?;
            // A data file passed by mistake may be huge, so the magic bytes are checked first.
            (&mut file).take(self.magic.len() as u64).read_to_end(&mut bytes)?;
            file.take(if bytes == self.magic { MAX_MODEL_BYTES as u64 } else { 0 })
                .read_to_end(&mut bytes)
        };
        read_file().map_err(|cause| Error::io("read", path, cause))?;
        parse(&bytes).map_err(|error| error.with_context(path.display()))
    }
}

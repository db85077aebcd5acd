//! Turns an ARPA file into lines of UTF-8 bytes.

use std::io::{ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::ngram::error::Cause;

const MAX_LINE: usize = 1 << 20;
const READ_SIZE: usize = 1 << 16;

/// Lines that end in LF, CRLF or CR, lent from one buffer.
pub(super) struct Lines<'a> {
    source: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// `buffer[start..end]` is read and not yet handed out.
    start: usize,
    end: usize,
    after_cr: bool,
    exhausted: bool,
    number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(source: Box<dyn Read + 'a>) -> Self {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self {
            source: Box::new(text),
            buffer: vec![0; READ_SIZE],
            start: 0,
            end: 0,
            after_cr: false,
            exhausted: false,
            number: 0,
        }
    }

    /// The number of the line read last, from 1.
    pub fn number(&self) -> u64 {
        self.number.max(1)
    }

    /// Whether the source ended within the line read last, which is not a closing `\end\`.
    pub fn is_cut_off(&self) -> bool {
        self.exhausted && !self.buffer[..self.end].trim_ascii().eq_ignore_ascii_case(br"\end\")
    }

    /// The next line that is not blank: its number, and its text without the space around it.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(u64, &[u8])>, Cause> {
        let mut searched = 0;
        loop {
            let start = self.start;
            let rest = &self.buffer[start..self.end];
            let length = match memchr::memchr2(b'\n', b'\r', &rest[searched..]) {
                Some(offset) => searched + offset,
                None if !self.exhausted => {
                    searched = rest.len();
                    self.refill().inspect_err(|_| self.number += 1)?;
                    continue;
                }
                None if rest.is_empty() => return Ok(None),
                None => rest.len(),
            };
            let ending = rest.get(length).copied();
            let completes_crlf = self.after_cr && length == 0 && ending == Some(b'\n');
            self.number += u64::from(!completes_crlf);
            self.after_cr = ending == Some(b'\r');
            self.start = (start + length + 1).min(self.end);
            searched = 0;
            if !rest[..length].trim_ascii_start().is_empty() {
                return Ok(Some((self.number, self.buffer[start..start + length].trim_ascii())));
            }
        }
    }

    #[cold]
    fn refill(&mut self) -> Result<(), Cause> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end > MAX_LINE {
            return Err(Cause::Limit { what: "bytes in a line", limit: MAX_LINE as u64 });
        }
        if self.end == self.buffer.len() {
            self.buffer.resize((2 * self.end).min(MAX_LINE + 1), 0);
        }
        match self.source.read(&mut self.buffer[self.end..]) {
            Ok(0) => self.exhausted = true,
            Ok(count) => self.end += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

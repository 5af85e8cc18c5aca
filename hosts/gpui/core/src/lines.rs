use serde_json::Value;

const LINE_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct LineTooLong;

/// Turns bytes, cut anywhere, into protocol lines. A last line without its LF never comes out.
#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// Skips what is no protocol line, such as a login shell's greeting.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Value>, LineTooLong> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let line = serde_json::from_slice::<Value>(&self.unfinished).ok();
                lines.extend(line.filter(|line| line["type"].is_string()));
                self.unfinished.clear();
            } else if self.unfinished.len() > LINE_BYTES {
                return Err(LineTooLong);
            }
        }
        Ok(lines)
    }
}

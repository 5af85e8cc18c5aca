use serde_json::Value;

/// Records stay JSON, so that types, fields and values from a later runtime pass through.
pub type Record = Value;

/// Reads fields that may be absent.
pub trait Fields {
    fn text(&self, field: &str) -> &str;
    fn number(&self, field: &str) -> u64;
    fn items(&self, field: &str) -> &[Value];
    fn has(&self, field: &str) -> bool;
}

impl Fields for Value {
    fn text(&self, field: &str) -> &str {
        self[field].as_str().unwrap_or_default()
    }

    fn number(&self, field: &str) -> u64 {
        self[field].as_u64().unwrap_or_default()
    }

    fn items(&self, field: &str) -> &[Value] {
        self[field].as_array().map_or(&[], Vec::as_slice)
    }

    fn has(&self, field: &str) -> bool {
        !matches!(self[field], Value::Null | Value::Bool(false))
    }
}

//! The numbers and strings that the index is made of.

pub(super) fn put_number(output: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        output.push(number as u8 | 0x80);
        number >>= 7;
    }
    output.push(number as u8);
}

/// Zigzag encoding keeps a small negative number short.
pub(super) fn put_signed(output: &mut Vec<u8>, number: i64) {
    put_number(output, (number << 1 ^ number >> 63) as u64);
}

pub(super) fn put_string(output: &mut Vec<u8>, bytes: &[u8]) {
    put_number(output, bytes.len() as u64);
    output.extend_from_slice(bytes);
}

/// The bytes that are still to be parsed. Each method returns `None` if they are malformed.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let mut number = 0u128;
        for shift in (0..70).step_by(7) {
            let byte = *self.0.split_off_first()?;
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u64::try_from(number).ok()?.try_into().ok();
            }
        }
        None
    }

    pub fn signed(&mut self) -> Option<i64> {
        self.number().map(|number: u64| (number >> 1) as i64 ^ -((number & 1) as i64))
    }

    pub fn string(&mut self, max_len: usize) -> Option<&'a [u8]> {
        let len = self.number().filter(|&len: &usize| len <= max_len)?;
        self.0.split_off(..len)
    }

    /// A record's type and its body. The length lets a reader skip a type that it does not know.
    pub fn record(&mut self) -> Option<(u64, Self)> {
        Some((self.number()?, Self(self.string(usize::MAX)?)))
    }
}

pub(super) fn put_record(output: &mut Vec<u8>, kind: u64, body: &[u8]) {
    put_number(output, kind);
    put_string(output, body);
}

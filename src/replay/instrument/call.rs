//! The template functions whose result is not decided by their arguments.

use serde::{Deserialize, Serialize};

/// What a call makes. That decides how its value is recognised, checked and kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Product {
    /// A password, token or identifier.
    Text,
    Number,
    Revision,
    Time,
    /// A time from `now` as text. It depends on the machine's time zone, so it is kept as text.
    Date,
    /// A bcrypt hash or an AES ciphertext, which differ each time for the same input.
    Salted,
    PrivateKey,
    /// A certificate with its key.
    Certificate,
    /// The order in which `keys` and `values` list a mapping.
    Order,
}

/// `runtime.tpl` makes the real call for each of these.
const FUNCTIONS: [(&str, Product); 26] = [
    ("randAlphaNum", Product::Text),
    ("randAlpha", Product::Text),
    ("randAscii", Product::Text),
    ("randNumeric", Product::Text),
    ("randBytes", Product::Text),
    ("uuidv4", Product::Text),
    ("shuffle", Product::Text),
    ("randInt", Product::Number),
    ("now", Product::Time),
    ("date", Product::Date),
    ("dateInZone", Product::Date),
    ("date_in_zone", Product::Date),
    ("htmlDate", Product::Date),
    ("htmlDateInZone", Product::Date),
    ("bcrypt", Product::Salted),
    ("htpasswd", Product::Salted),
    ("encryptAES", Product::Salted),
    ("genPrivateKey", Product::PrivateKey),
    ("genCA", Product::Certificate),
    ("genCAWithKey", Product::Certificate),
    ("genSelfSignedCert", Product::Certificate),
    ("genSelfSignedCertWithKey", Product::Certificate),
    ("genSignedCert", Product::Certificate),
    ("genSignedCertWithKey", Product::Certificate),
    ("keys", Product::Order),
    ("values", Product::Order),
];

/// A field and a method, which count as calls.
pub const REVISION: &str = ".Release.Revision";
pub const FORMAT: &str = ".Format";

/// The functions that hash a text, each with the hexadecimal digits of its result.
pub const HASHES: [(&str, usize); 3] = [("sha1sum", 40), ("sha256sum", 64), ("sha512sum", 128)];

/// What a function makes, if it draws.
pub fn product_of(function: &str) -> Option<Product> {
    let (_, product) = FUNCTIONS.iter().find(|(name, _)| *name == function)?;
    Some(*product)
}

/// The words by which a text shows that it may make a call, as a regular expression.
pub fn words() -> String {
    FUNCTIONS.map(|(name, _)| name).join("|") + "|Revision|Format"
}

/// A function's name. A random text that goes straight into a hash counts as one call, such as
/// `randAlphaNum | sha256sum`: only the hash is ever seen, so only it can be read back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call(pub String);

impl Call {
    pub fn function(&self) -> &str {
        self.0.split(' ').next().unwrap_or_default()
    }

    /// The length of the result, if it is hashed.
    pub fn hash_digits(&self) -> Option<usize> {
        let (_, digits) = HASHES.iter().find(|(name, _)| self.0.ends_with(name))?;
        Some(*digits)
    }

    pub fn product(&self) -> Product {
        match self.function() {
            REVISION => Product::Revision,
            FORMAT => Product::Date,
            function => product_of(function).unwrap_or(Product::Text),
        }
    }

    /// A *moment* is the time or the revision. Unlike a password, it is renewed when its object
    /// changes.
    pub fn is_moment(&self) -> bool {
        matches!(
            self.product(),
            Product::Time | Product::Date | Product::Revision
        )
    }
}

//! `client_encoding`. The server works in UTF-8, and converts at the socket.

use std::borrow::Cow;

use encoding_rs as rs;
use pgaq_values::{Error, Kind, Result, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClientEncoding(&'static EncodingInfo);

#[derive(Debug, PartialEq)]
struct EncodingInfo {
    name: &'static str,
    /// In upper case, with only letters and digits.
    aliases: &'static [&'static str],
    codec: Codec,
}

#[derive(Debug, PartialEq)]
enum Codec {
    PassThrough,
    /// encoding_rs follows the web, which reads this name as Windows-1252.
    Latin1,
    Table(&'static rs::Encoding),
}

const fn table(name: &'static str, aliases: &'static [&'static str], table: &'static rs::Encoding) -> EncodingInfo {
    EncodingInfo { name, aliases, codec: Codec::Table(table) }
}

const UTF8: EncodingInfo = EncodingInfo { name: "UTF8", aliases: &["UNICODE"], codec: Codec::PassThrough };

static ENTRIES: &[EncodingInfo] = &[
    UTF8,
    EncodingInfo { name: "SQL_ASCII", aliases: &[], codec: Codec::PassThrough },
    EncodingInfo { name: "LATIN1", aliases: &["ISO88591"], codec: Codec::Latin1 },
    table("LATIN2", &["ISO88592"], &rs::ISO_8859_2_INIT),
    table("LATIN3", &["ISO88593"], &rs::ISO_8859_3_INIT),
    table("LATIN4", &["ISO88594"], &rs::ISO_8859_4_INIT),
    table("LATIN6", &["ISO885910"], &rs::ISO_8859_10_INIT),
    table("LATIN7", &["ISO885913"], &rs::ISO_8859_13_INIT),
    table("LATIN8", &["ISO885914"], &rs::ISO_8859_14_INIT),
    table("LATIN9", &["ISO885915"], &rs::ISO_8859_15_INIT),
    table("LATIN10", &["ISO885916"], &rs::ISO_8859_16_INIT),
    table("ISO_8859_5", &[], &rs::ISO_8859_5_INIT),
    table("ISO_8859_6", &[], &rs::ISO_8859_6_INIT),
    table("ISO_8859_7", &[], &rs::ISO_8859_7_INIT),
    table("ISO_8859_8", &[], &rs::ISO_8859_8_INIT),
    table("KOI8R", &["KOI8"], &rs::KOI8_R_INIT),
    table("KOI8U", &[], &rs::KOI8_U_INIT),
    table("WIN866", &["WINDOWS866", "ALT"], &rs::IBM866_INIT),
    table("WIN874", &["WINDOWS874"], &rs::WINDOWS_874_INIT),
    table("WIN1250", &["WINDOWS1250"], &rs::WINDOWS_1250_INIT),
    table("WIN1251", &["WINDOWS1251", "WIN"], &rs::WINDOWS_1251_INIT),
    table("WIN1252", &["WINDOWS1252"], &rs::WINDOWS_1252_INIT),
    table("WIN1253", &["WINDOWS1253"], &rs::WINDOWS_1253_INIT),
    table("WIN1254", &["WINDOWS1254"], &rs::WINDOWS_1254_INIT),
    table("WIN1255", &["WINDOWS1255"], &rs::WINDOWS_1255_INIT),
    table("WIN1256", &["WINDOWS1256"], &rs::WINDOWS_1256_INIT),
    table("WIN1257", &["WINDOWS1257"], &rs::WINDOWS_1257_INIT),
    table("WIN1258", &["WINDOWS1258"], &rs::WINDOWS_1258_INIT),
    table("EUC_KR", &[], &rs::EUC_KR_INIT),
    table("UHC", &["WIN949", "WINDOWS949"], &rs::EUC_KR_INIT),
    table("EUC_JP", &[], &rs::EUC_JP_INIT),
    table("SJIS", &["SHIFTJIS", "MSKANJI", "WIN932", "WINDOWS932"], &rs::SHIFT_JIS_INIT),
    table("EUC_CN", &[], &rs::GBK_INIT),
    table("GBK", &["WIN936", "WINDOWS936"], &rs::GBK_INIT),
    table("GB18030", &[], &rs::GB18030_INIT),
    table("BIG5", &["WIN950", "WINDOWS950"], &rs::BIG5_INIT),
];

impl ClientEncoding {
    pub const UTF8: ClientEncoding = ClientEncoding(&UTF8);

    /// Like PostgreSQL, ignores case and everything but letters and digits: asyncpg sends `'utf-8'` with its quotes.
    pub fn from_name(name: &str) -> Option<ClientEncoding> {
        let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_uppercase();
        let name = plain(name);
        ENTRIES
            .iter()
            .find(|entry| plain(entry.name) == name || entry.aliases.contains(&name.as_str()))
            .map(ClientEncoding)
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn passes_through(self) -> bool {
        matches!(self.0.codec, Codec::PassThrough)
    }

    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        let decoded = match self.0.codec {
            Codec::PassThrough => return text::utf8(bytes).map(Cow::Borrowed),
            Codec::Latin1 => Some(rs::mem::decode_latin1(bytes)),
            Codec::Table(table) => table.decode_without_bom_handling_and_without_replacement(bytes),
        };
        decoded.filter(|text| !text.contains('\0')).ok_or_else(|| {
            Error::new(
                Kind::CharacterNotInRepertoire,
                format!("invalid byte sequence for encoding \"{}\"", self.name()),
            )
        })
    }

    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>> {
        self.try_encode(text).ok_or_else(|| {
            let lacking = text.chars().find(|&c| self.lacks(c)).map_or(0, u32::from);
            let message = format!("character U+{lacking:04X} has no equivalent in encoding \"{}\"", self.name());
            Error::new(Kind::UntranslatableCharacter, message).with_hint("Set client_encoding to UTF8.")
        })
    }

    /// For messages that must get through, such as errors: a character that the encoding lacks becomes `?`.
    pub fn encode_lossy(self, text: &str) -> Cow<'_, [u8]> {
        self.try_encode(text).unwrap_or_else(|| {
            let text = text.replace(|c| self.lacks(c), "?");
            Cow::Owned(self.try_encode(&text).unwrap_or_default().into_owned())
        })
    }

    fn lacks(self, character: char) -> bool {
        self.try_encode(character.encode_utf8(&mut [0; 4])).is_none()
    }

    fn try_encode(self, text: &str) -> Option<Cow<'_, [u8]>> {
        match self.0.codec {
            Codec::PassThrough => Some(Cow::Borrowed(text.as_bytes())),
            Codec::Latin1 => rs::mem::is_str_latin1(text).then(|| rs::mem::encode_latin1_lossy(text)),
            Codec::Table(table) => {
                let (bytes, _, had_gaps) = table.encode(text);
                (!had_gaps).then_some(bytes)
            }
        }
    }
}

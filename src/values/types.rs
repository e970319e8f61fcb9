//! PostgreSQL's types, as far as pgaq has them.

use std::fmt;

/// What `pg_type` says of a type.
struct Facts {
    oid: u32,
    typname: &'static str,
    sql_name: &'static str,
    typlen: i16,
}

macro_rules! types {
    (
        scalars { $($scalar:ident $oid:literal $typname:literal $sql:literal $len:literal,
                    $array:ident $array_oid:literal;)* }
        without_arrays { $($lone:ident $lone_oid:literal $lone_name:literal $lone_len:literal;)* }
    ) => {
        /// A SQL type. Arrays have one dimension. `Unknown` is the type of a quoted literal or an undeclared parameter.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Type { $($lone,)* $($scalar, $array,)* }

        impl Type {
            pub const ALL: &[Type] = &[$(Type::$lone,)* $(Type::$scalar, Type::$array,)*];

            const fn facts(self) -> Facts {
                match self {
                    $(Type::$lone => {
                        Facts { oid: $lone_oid, typname: $lone_name, sql_name: $lone_name, typlen: $lone_len }
                    })*
                    $(Type::$scalar => Facts { oid: $oid, typname: $typname, sql_name: $sql, typlen: $len },
                    Type::$array => Facts {
                        oid: $array_oid,
                        typname: concat!("_", $typname),
                        sql_name: concat!($sql, "[]"),
                        typlen: -1,
                    },)*
                }
            }

            /// OID 0, with which a client leaves a parameter undeclared, is `Unknown`.
            pub const fn from_oid(oid: u32) -> Option<Type> {
                match oid {
                    0 => Some(Type::Unknown),
                    $($lone_oid => Some(Type::$lone),)*
                    $($oid => Some(Type::$scalar), $array_oid => Some(Type::$array),)*
                    _ => None,
                }
            }

            /// The type of an array of this type.
            pub const fn array(self) -> Option<Type> {
                match self {
                    $(Type::$scalar => Some(Type::$array),)*
                    _ => None,
                }
            }

            /// The type of this array type's elements.
            pub const fn element(self) -> Option<Type> {
                match self {
                    $(Type::$array => Some(Type::$scalar),)*
                    _ => None,
                }
            }
        }
    };
}

types! {
    scalars {
        Bool 16 "bool" "boolean" 1, BoolArray 1000;
        Bytea 17 "bytea" "bytea" -1, ByteaArray 1001;
        Char 18 "char" "\"char\"" 1, CharArray 1002;
        Name 19 "name" "name" 64, NameArray 1003;
        Int8 20 "int8" "bigint" 8, Int8Array 1016;
        Int2 21 "int2" "smallint" 2, Int2Array 1005;
        Int4 23 "int4" "integer" 4, Int4Array 1007;
        Regproc 24 "regproc" "regproc" 4, RegprocArray 1008;
        Text 25 "text" "text" -1, TextArray 1009;
        Oid 26 "oid" "oid" 4, OidArray 1028;
        Xid 28 "xid" "xid" 4, XidArray 1011;
        Json 114 "json" "json" -1, JsonArray 199;
        Float4 700 "float4" "real" 4, Float4Array 1021;
        Float8 701 "float8" "double precision" 8, Float8Array 1022;
        Bpchar 1042 "bpchar" "character" -1, BpcharArray 1014;
        Varchar 1043 "varchar" "character varying" -1, VarcharArray 1015;
        Date 1082 "date" "date" 4, DateArray 1182;
        Time 1083 "time" "time without time zone" 8, TimeArray 1183;
        Timestamp 1114 "timestamp" "timestamp without time zone" 8, TimestampArray 1115;
        Timestamptz 1184 "timestamptz" "timestamp with time zone" 8, TimestamptzArray 1185;
        Interval 1186 "interval" "interval" 16, IntervalArray 1187;
        Numeric 1700 "numeric" "numeric" -1, NumericArray 1231;
        Regclass 2205 "regclass" "regclass" 4, RegclassArray 2210;
        Regtype 2206 "regtype" "regtype" 4, RegtypeArray 2211;
        Record 2249 "record" "record" -1, RecordArray 2287;
        Uuid 2950 "uuid" "uuid" 16, UuidArray 2951;
        Jsonb 3802 "jsonb" "jsonb" -1, JsonbArray 3807;
        Regnamespace 4089 "regnamespace" "regnamespace" 4, RegnamespaceArray 4090;
        Regrole 4096 "regrole" "regrole" 4, RegroleArray 4097;
    }
    without_arrays {
        Unknown 705 "unknown" -2;
        Void 2278 "void" 4;
    }
}

impl Type {
    pub const fn oid(self) -> u32 {
        self.facts().oid
    }

    /// The name in `pg_type`: `int4`, `_text`.
    pub const fn name(self) -> &'static str {
        self.facts().typname
    }

    /// The name in messages and from `format_type`: `integer`, `text[]`. `Display` writes it too.
    pub const fn sql_name(self) -> &'static str {
        self.facts().sql_name
    }

    pub const fn typlen(self) -> i16 {
        self.facts().typlen
    }

    /// Reads a type as SQL spells it, in any case: `INT`, `pg_catalog.varchar(30)`, `timestamp(3) with time zone[]`.
    /// Modifiers are ignored.
    pub fn from_name(name: &str) -> Option<Type> {
        let name = name.trim().to_ascii_lowercase();
        if let Some((element, _)) = name.split_once('[') {
            return Type::from_name(element)?.array();
        }
        let bare = match (name.split_once('('), name.split_once(')')) {
            (Some((before, _)), Some((_, after))) => format!("{}{after}", before.trim_end()),
            _ => name,
        };
        let bare = match bare.split_once('.') {
            Some(("pg_catalog" | "\"pg_catalog\"", unqualified)) => unqualified,
            _ => &bare,
        };
        match bare {
            "int" => Some(Type::Int4),
            "float" => Some(Type::Float8),
            "decimal" | "dec" => Some(Type::Numeric),
            "char" => Some(Type::Bpchar),
            "char varying" => Some(Type::Varchar),
            _ => Type::ALL.iter().copied().find(|ty| ty.name() == bare.trim_matches('"') || ty.sql_name() == bare),
        }
    }

    /// Whether values of this type are `Value::Text`.
    pub const fn is_text(self) -> bool {
        matches!(self, Type::Text | Type::Varchar | Type::Bpchar | Type::Name | Type::Char)
    }

    pub const fn is_integer(self) -> bool {
        matches!(self, Type::Int2 | Type::Int4 | Type::Int8)
    }

    /// Whether its category turns to it when there is a choice.
    pub const fn is_preferred(self) -> bool {
        matches!(self, Type::Float8 | Type::Oid | Type::Text | Type::Timestamptz | Type::Interval | Type::Bool)
    }

    /// Whether it is regclass or one of its kind: an OID that is read and written as a name.
    pub const fn shows_name(self) -> bool {
        self.is_oid() && !matches!(self, Type::Oid | Type::Xid)
    }

    pub const fn is_number(self) -> bool {
        matches!(self, Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 | Type::Numeric)
    }

    /// Whether values of this type are `Value::Oid`.
    pub const fn is_oid(self) -> bool {
        matches!(
            self,
            Type::Oid | Type::Xid | Type::Regclass | Type::Regtype | Type::Regproc | Type::Regnamespace | Type::Regrole
        )
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.sql_name())
    }
}

//! Every error that a client can see, each kind mapped once to its SQLSTATE and its Oracle number.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! kinds {
    (
        postgresql { $($plain:ident $plain_state:literal,)* }
        oracle { $($numbered:ident $state:literal $number:literal,)* }
    ) => {
        /// What went wrong. The kinds with no Oracle number carry PostgreSQL's condition names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($plain,)* $($numbered,)* }

        impl Kind {
            pub const fn sqlstate(self) -> &'static str {
                match self {
                    $(Kind::$plain => $plain_state,)*
                    $(Kind::$numbered => $state,)*
                }
            }

            /// The number after `ORA-`.
            pub const fn ora(self) -> Option<u32> {
                match self {
                    $(Kind::$numbered => Some($number),)*
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    postgresql {
        SuccessfulCompletion "00000",
        Warning "01000",
        ConnectionFailure "08006",
        ProtocolViolation "08P01",
        FeatureNotSupported "0A000",
        CaseNotFound "20000",
        CardinalityViolation "21000",
        DataException "22000",
        StringDataRightTruncation "22001",
        NumericValueOutOfRange "22003",
        NullValueNotAllowed "22004",
        InvalidDatetimeFormat "22007",
        DatetimeFieldOverflow "22008",
        SubstringError "22011",
        DivisionByZero "22012",
        IntervalFieldOverflow "22015",
        InvalidRegularExpression "2201B",
        InvalidArgumentForLogarithm "2201E",
        InvalidArgumentForPowerFunction "2201F",
        InvalidArgumentForWidthBucketFunction "2201G",
        InvalidRowCountInLimitClause "2201W",
        InvalidRowCountInResultOffsetClause "2201X",
        CharacterNotInRepertoire "22021",
        InvalidParameterValue "22023",
        InvalidEscapeSequence "22025",
        ArraySubscriptError "2202E",
        InvalidTextRepresentation "22P02",
        InvalidBinaryRepresentation "22P03",
        UntranslatableCharacter "22P05",
        InvalidCursorState "24000",
        ActiveSqlTransaction "25001",
        ReadOnlySqlTransaction "25006",
        NoActiveSqlTransaction "25P01",
        InFailedSqlTransaction "25P02",
        IdleInTransactionSessionTimeout "25P03",
        InvalidSqlStatementName "26000",
        InvalidAuthorizationSpecification "28000",
        InvalidPassword "28P01",
        FunctionExecutedNoReturnStatement "2F005",
        InvalidCursorName "34000",
        InvalidSavepointSpecification "3B001",
        InvalidCatalogName "3D000",
        InvalidSchemaName "3F000",
        DeadlockDetected "40P01",
        SyntaxError "42601",
        InvalidName "42602",
        NameTooLong "42622",
        DuplicateColumn "42701",
        AmbiguousColumn "42702",
        UndefinedColumn "42703",
        UndefinedObject "42704",
        DuplicateObject "42710",
        DuplicateAlias "42712",
        AmbiguousFunction "42725",
        GroupingError "42803",
        DatatypeMismatch "42804",
        WrongObjectType "42809",
        CannotCoerce "42846",
        UndefinedFunction "42883",
        ReservedName "42939",
        UndefinedTable "42P01",
        UndefinedParameter "42P02",
        DuplicateCursor "42P03",
        DuplicatePreparedStatement "42P05",
        InvalidColumnReference "42P10",
        IndeterminateDatatype "42P18",
        WindowingError "42P20",
        InsufficientResources "53000",
        DiskFull "53100",
        OutOfMemory "53200",
        TooManyConnections "53300",
        ProgramLimitExceeded "54000",
        StatementTooComplex "54001",
        TooManyColumns "54011",
        ObjectNotInPrerequisiteState "55000",
        ObjectInUse "55006",
        CantChangeRuntimeParam "55P02",
        QueryCanceled "57014",
        AdminShutdown "57P01",
        IdleSessionTimeout "57P05",
        IoError "58030",
        RaiseException "P0001",
        NoDataFound "P0002",
        TooManyRows "P0003",
        InternalError "XX000",
        DataCorrupted "XX001",
    }
    oracle {
        InsufficientPrivilege "42501" 1031,
        NoSuchQueue "42704" 25205,
        NoSuchQueueToAdminister "42704" 24010,
        NoSuchQueueTable "42704" 24002,
        NotSubscriber "42704" 24035,
        QueueExists "42710" 24006,
        QueueTableExists "42710" 24001,
        AlreadySubscriber "42710" 24034,
        NoSuchType "42704" 4043,
        TypeExists "42710" 955,
        TypeInUse "55006" 2303,
        EnqueueStopped "55000" 25207,
        DequeueStopped "55000" 25226,
        QueueStarted "55000" 24011,
        TableHasQueues "55000" 24012,
        OpenTransactions "55000" 24018,
        NoRecipients "55000" 24033,
        EnqueueIntoExceptionQueue "55000" 25206,
        StartExceptionQueue "55000" 24017,
        BadQueueName "22023" 25200,
        BadVisibility "22023" 25201,
        BadDelay "22023" 25203,
        BadExpiration "22023" 25209,
        BadDequeueMode "22023" 25225,
        BadNavigation "22023" 25233,
        ConsumerMissing "22023" 25231,
        SingleConsumerQueue "22023" 24039,
        RecipientTwice "22023" 25232,
        BadAgentName "22023" 24047,
        BadSortList "22023" 24004,
        BadArraySize "22023" 25327,
        NothingToDequeue "P0002" 25228,
        NoSuchMessage "P0002" 25263,
        ListenTimedOut "P0002" 25254,
    }
}

/// An error for a client. It is one pointer wide, so that results stay small on the paths that succeed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Report {
    kind: Kind,
    ora: Option<u32>,
    fatal: bool,
    message: String,
    hint: Option<String>,
    detail: Option<String>,
    context: Option<String>,
    position: Option<usize>,
}

impl Error {
    /// `message` is a lower-case sentence with no full stop and no Oracle number.
    pub fn new(kind: Kind, message: impl Into<String>) -> Error {
        Error(Box::new(Report {
            kind,
            ora: kind.ora(),
            fatal: false,
            message: message.into(),
            hint: None,
            detail: None,
            context: None,
            position: None,
        }))
    }

    /// Refuses what pgaq does not do (0A000), and says what to do instead.
    pub fn unsupported(message: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::new(Kind::FeatureNotSupported, message).with_hint(hint)
    }

    pub fn syntax(message: impl Into<String>) -> Error {
        Error::new(Kind::SyntaxError, message)
    }

    pub fn no_parameter(number: usize) -> Error {
        Error::new(Kind::UndefinedParameter, format!("there is no parameter ${number}"))
    }

    pub fn read_only(command: impl fmt::Display) -> Error {
        Error::new(Kind::ReadOnlySqlTransaction, format!("cannot execute {command} in a read-only transaction"))
    }

    pub fn internal(message: impl Into<String>) -> Error {
        Error::new(Kind::InternalError, message)
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Error {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Error {
        self.0.detail = Some(detail.into());
        self
    }

    /// Says where it happened, such as a block's line and column. Clients show it as CONTEXT.
    pub fn with_context(mut self, context: impl Into<String>) -> Error {
        self.0.context = Some(context.into());
        self
    }

    /// Points into the statement's text, in characters from 1.
    pub fn with_position(mut self, position: usize) -> Error {
        self.0.position = Some(position);
        self
    }

    pub fn without_position(mut self) -> Error {
        self.0.position = None;
        self
    }

    pub fn with_kind(mut self, kind: Kind) -> Error {
        (self.0.kind, self.0.ora) = (kind, kind.ora());
        self
    }

    /// Gives it an Oracle number that its kind lacks, as blocks do.
    pub fn with_ora(mut self, number: u32) -> Error {
        self.0.ora = Some(number);
        self
    }

    /// Puts what was being done before the message: `argument "priority": ...`.
    pub fn prefixed(mut self, prefix: impl fmt::Display) -> Error {
        self.0.message = format!("{prefix}: {}", self.0.message);
        self
    }

    /// Marks it as ending the connection.
    pub fn fatal(mut self) -> Error {
        self.0.fatal = true;
        self
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    pub fn sqlstate(&self) -> &'static str {
        self.0.kind.sqlstate()
    }

    pub fn ora(&self) -> Option<u32> {
        self.0.ora
    }

    pub fn is_fatal(&self) -> bool {
        self.0.fatal
    }

    /// The message without its Oracle number. Clients get `to_string()`, which ends with it.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    pub fn detail(&self) -> Option<&str> {
        self.0.detail.as_deref()
    }

    pub fn context(&self) -> Option<&str> {
        self.0.context.as_deref()
    }

    pub fn position(&self) -> Option<usize> {
        self.0.position
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.ora.map_or(Ok(()), |number| write!(f, " (ORA-{number:05})"))
    }
}

impl std::error::Error for Error {}

/// A message for a client that does not fail its statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// `NOTICE` or `WARNING`.
    pub severity: &'static str,
    pub kind: Kind,
    pub message: String,
}

impl Notice {
    pub fn new(message: impl Into<String>) -> Notice {
        Notice { severity: "NOTICE", kind: Kind::SuccessfulCompletion, message: message.into() }
    }

    pub fn warning(kind: Kind, message: impl Into<String>) -> Notice {
        Notice { severity: "WARNING", kind, message: message.into() }
    }
}

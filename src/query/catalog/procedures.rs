//! `pg_proc`: the packages' routines as procedures, and the functions that queries offer.

use pgaq_values::{Result, Type, Value};

use super::directory::{Directory, is_visible, schema_oid};
use super::{PG_CATALOG, ParameterInfo, ParameterMode, RoutineInfo, oid, overloads, quote_identifier, types};
use crate::context::QueryContext;
use crate::tree::function::{SqlFunction, TypePattern};
use crate::tree::system_table::{SystemRow, SystemRows, SystemTable, collected, record};

/// `proargtypes` is text in the form of PostgreSQL's oidvector, which is how drivers read it.
pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        SystemTable::table(
            oid::PG_PROC,
            "pg_proc",
            "oid:oid proname:name pronamespace:oid proowner:oid=10 prolang:oid procost:float4=1 prorows:float4=0
             provariadic:oid prosupport:regproc prokind:char prosecdef:bool proleakproof:bool proisstrict:bool
             proretset:bool provolatile:char=v proparallel:char=u pronargs:int2 pronargdefaults:int2 prorettype:oid
             proargtypes proallargtypes:oid[] proargmodes:char[] proargnames:text[] proargdefaults protrftypes:oid[]
             prosrc probin prosqlbody proconfig:text[] proacl:text[]",
        )
        .from(procedures),
        SystemTable::table(
            2612,
            "pg_language",
            "oid:oid lanname:name lanowner:oid=10 lanispl:bool lanpltrusted:bool lanplcallfoid:oid laninline:oid
             lanvalidator:oid lanacl:text[]",
        )
        .from(|_| collected([record! { oid: oid::INTERNAL_LANGUAGE, lanname: "internal" }])),
    ]
}

/// A row of `pg_proc`.
pub(super) struct Procedure {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// Those of a function have no names.
    pub parameters: Vec<ParameterInfo>,
    /// `None` for a package's routine, whose results are its OUT parameters.
    pub returns: Option<Type>,
    pub comment: Option<String>,
}

/// Every procedure and function, in the order of their OIDs.
pub(super) fn all(cx: &QueryContext) -> &[Procedure] {
    Directory::of(cx).procedures.get_or_init(|| {
        let mut functions: Vec<Procedure> =
            overloads::all().filter_map(Procedure::listed).chain(conversions()).collect();
        functions.sort_by_cached_key(|function| (function.name.clone(), function.input_oids()));
        let all = cx.routines().iter().map(Procedure::routine).chain(functions);
        all.zip(oid::FIRST_PROCEDURE..).map(|(procedure, oid)| Procedure { oid, ..procedure }).collect()
    })
}

/// The functions that `pg_type` names, one set serving every array.
fn conversions() -> impl Iterator<Item = Procedure> {
    Type::ALL.iter().filter(|ty| matches!(ty.element(), None | Some(Type::Text))).flat_map(|&ty| {
        let signatures = [(Type::Text, ty), (ty, Type::Text), (Type::Bytea, ty), (ty, Type::Bytea)];
        let named = types::conversions(ty).into_iter().zip(signatures);
        named.map(|(name, (parameter, returns))| Procedure::function(&name, &[parameter], returns))
    })
}

pub(super) fn find(cx: &QueryContext, oid: u32) -> Option<&Procedure> {
    all(cx).get(oid.checked_sub(oid::FIRST_PROCEDURE)? as usize)
}

pub(super) fn named<'a>(cx: &'a QueryContext, schema: Option<&str>, name: &str) -> impl Iterator<Item = &'a Procedure> {
    all(cx).iter().filter(move |procedure| {
        procedure.name == name && schema.map_or(is_visible(&procedure.schema), |schema| schema == procedure.schema)
    })
}

fn procedures(cx: &QueryContext) -> Result<SystemRows> {
    collected(all(cx).iter().map(|procedure| procedure.record(cx)))
}

impl Procedure {
    fn routine(routine: &RoutineInfo) -> Procedure {
        let RoutineInfo { schema, name, parameters, comment } = routine.clone();
        let comment = Some(comment).filter(|comment| !comment.is_empty());
        Procedure { oid: 0, schema, name, parameters, returns: None, comment }
    }

    /// Operators are left out, and so are functions of any type, for which `pg_type` has no row.
    fn listed(function: &SqlFunction) -> Option<Procedure> {
        let exact = |shape: &TypePattern| if let TypePattern::Exact(ty) = *shape { Some(ty) } else { None };
        let parameters = function.parameters.iter().map(exact).collect::<Option<Vec<_>>>()?;
        let returns = exact(&function.returns)?;
        function.name.starts_with(char::is_alphabetic).then(|| Procedure::function(function.name, &parameters, returns))
    }

    fn function(name: &str, parameters: &[Type], returns: Type) -> Procedure {
        let (schema, name) = name.split_once('.').unwrap_or((PG_CATALOG, name));
        let parameter = |&ty| ParameterInfo { name: String::new(), ty, mode: ParameterMode::In, default: None };
        Procedure {
            oid: 0,
            schema: schema.to_owned(),
            name: name.to_owned(),
            parameters: parameters.iter().map(parameter).collect(),
            returns: Some(returns),
            comment: None,
        }
    }

    fn inputs(&self) -> impl Iterator<Item = &ParameterInfo> {
        self.parameters.iter().filter(|parameter| parameter.mode != ParameterMode::Out)
    }

    fn input_oids(&self) -> Vec<u32> {
        self.inputs().map(|parameter| parameter.ty.oid()).collect()
    }

    /// `IN queue_name text, IN priority integer DEFAULT 1, OUT msgid bytea`
    pub fn arguments(&self, with_defaults: bool) -> String {
        let declare = |parameter: &ParameterInfo| {
            if self.returns.is_some() {
                return parameter.ty.to_string();
            }
            let declaration =
                format!("{} {} {}", parameter.mode.keyword(), quote_identifier(&parameter.name), parameter.ty);
            match &parameter.default {
                Some(default) if with_defaults => format!("{declaration} DEFAULT {default}"),
                _ => declaration,
            }
        };
        self.parameters.iter().map(declare).collect::<Vec<_>>().join(", ")
    }

    pub fn definition(&self) -> String {
        let (kind, returns) = match self.returns {
            Some(ty) => ("FUNCTION", format!(" RETURNS {ty}\n")),
            None => ("PROCEDURE", String::new()),
        };
        let Procedure { schema, name, .. } = self;
        let arguments = self.arguments(true);
        format!("CREATE OR REPLACE {kind} {schema}.{name}({arguments})\n{returns} LANGUAGE internal\nAS '{name}'\n")
    }

    fn record(&self, cx: &QueryContext) -> SystemRow {
        let has_outputs = self.parameters.iter().any(|parameter| parameter.mode != ParameterMode::In);
        let returns = self.returns.unwrap_or(if has_outputs { Type::Record } else { Type::Void });
        let listed = |value: fn(&ParameterInfo) -> Value| {
            self.returns.is_none().then(|| Value::Array(self.parameters.iter().map(value).collect()))
        };
        record! {
            oid: self.oid,
            proname: &*self.name,
            pronamespace: schema_oid(cx, &self.schema),
            prolang: oid::INTERNAL_LANGUAGE,
            prokind: if self.returns.is_some() { "f" } else { "p" },
            pronargs: self.inputs().count() as i16,
            pronargdefaults: self.inputs().filter(|parameter| parameter.default.is_some()).count() as i16,
            prorettype: returns.oid(),
            proargtypes: self.input_oids().iter().map(u32::to_string).collect::<Vec<_>>().join(" "),
            proallargtypes: listed(|parameter| parameter.ty.oid().into()),
            proargmodes: listed(|parameter| parameter.mode.letter().into()),
            proargnames: listed(|parameter| parameter.name.as_str().into()),
            prosrc: &*self.name,
        }
    }
}

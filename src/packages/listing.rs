//! The routines as `pg_proc` lists them.

use pgaq_query::catalog::{ParameterInfo, ParameterMode, RoutineInfo};

use super::lookup::packages;
use super::parameter::{Parameter, Preset};
use super::routine::Routine;

/// The flat form of each routine, with its result columns as OUT parameters.
pub fn routine_infos() -> Vec<RoutineInfo> {
    packages().into_iter().flatten().map(describe).collect()
}

fn describe(routine: &Routine) -> RoutineInfo {
    let inputs: Vec<&Parameter> = routine.flat.parameters.iter().filter(|parameter| !parameter.out).collect();
    let results = routine.flat.results;
    let mut parameters = Vec::new();
    for input in &inputs {
        let returned = results.iter().any(|result| result.name == input.name);
        parameters.push(describe_parameter(input, if returned { ParameterMode::InOut } else { ParameterMode::In }));
    }
    for result in results.iter().filter(|result| inputs.iter().all(|input| input.name != result.name)) {
        parameters.push(ParameterInfo { default: None, ..describe_parameter(result, ParameterMode::Out) });
    }
    RoutineInfo {
        schema: routine.package.into(),
        name: routine.name.into(),
        parameters,
        comment: routine.summary.into(),
    }
}

fn describe_parameter(parameter: &Parameter, mode: ParameterMode) -> ParameterInfo {
    let default = match parameter.preset {
        Preset::Required => None,
        Preset::Null => Some("NULL".into()),
        Preset::Number(number) => Some(number.to_string()),
        Preset::Flag(flag) => Some(flag.to_string()),
        Preset::Text(text) => Some(format!("'{text}'")),
    };
    ParameterInfo { name: parameter.name.into(), ty: parameter.ty.sql(), mode, default }
}

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::rows::MOST_COLUMNS;
use super::*;

fn read(name: &str, content: impl AsRef<[u8]>, decimal: Option<char>) -> Result<Table> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    Table::read(&folder.path().join(name), decimal)
}

fn find(table: Table, arguments: Value) -> Result<String, String> {
    Index::new(table).lookup(arguments.as_object().unwrap())
}

#[track_caller]
fn rows(name: &str, content: impl AsRef<[u8]>) -> String {
    find(read(name, content, None).unwrap_or_else(|problem| panic!("{problem}")), json!({})).unwrap()
}

/// The values of a column with these cells.
fn column(cells: &[&str]) -> String {
    let text: String = cells.iter().map(|cell| format!("\"{cell}\",x\n")).collect();
    rows("t.csv", format!("v,k\n{text}")).replace(r#"{"v":"#, "").replace(r#","k":"x"}"#, "")
}

#[test]
fn a_file_gives_the_same_rows_however_it_was_saved() {
    let clean = r#"[{"id":"007","name":"Nut, hex","amount":1234.5},{"id":"012","name":"Bolt","amount":-2}]"#;
    let body = "007,\"Nut, hex\",1234.5\n012,Bolt,-2\n";
    let saved = [
        format!("id,name,amount\n{body}"),
        format!("\u{feff}id,name,amount\n{body}").replace('\n', "\r\n"),
        format!("id,name,amount\n{body}").replace('\n', "\r"),
        format!("Parts,,\n,,\nid,name,amount\n\n{body},,\n  \n"),
        format!("Parts, March\nid,name,amount\n--,----,-\n{body}"),
        format!("# Exported: 2026-01-01\nDetails,,Values\nid,name,amount\n{body}Total,,1232.5\n"),
        format!("```csv\nid,name,amount\n{body}```\n"),
        "sep=;\nid;name;amount\n007;Nut, hex;1.234,50\n012;Bolt;-2,00".to_owned(),
        "id\tname\tamount\t\n007\tNut, hex\t1\u{a0}234,5\t\n012\tBolt\t−2\t\n".to_owned(),
        "id , name, amount\n007, \"Nut, hex\" , \"1,234.5\"\nid,name,amount\n012, Bolt, (2)\n".to_owned(),
        ",id,name,amount\n0,007,\"Nut, hex\",1.2345E+03\n1,012,Bolt,-2.0\n".to_owned(),
    ];
    for text in saved.iter() {
        assert_eq!(rows("t.CSV", text), clean, "{text}");
    }
    let lines = "{\"id\": \"007\", \"name\": \"Nut, h\\u0065x\", \"amount\": 1234.50}\n\n{\"amount\":-2e0,\"name\":\"Bolt\",\"id\":\"012\"}";
    assert_eq!(rows("t.jsonl", lines), clean);
    assert_eq!(rows("t.json", clean), clean);
    assert_eq!(rows("t.json", format!("{{\"parts\": {clean}}}")), clean);
}

#[test]
fn types_are_decided_by_the_whole_column() {
    assert_eq!(column(&["7", "007"]), r#"["7","007"]"#);
    assert_eq!(column(&["7", "", "#DIV/0!", "0.10", "１２．５"]), "[7,null,null,0.1,12.5]");
    assert_eq!(column(&["NA", ""]), r#"["NA",""]"#);
    assert_eq!(column(&["TRUE", "false", ""]), "[true,false,null]");
    assert_eq!(column(&["9007199254740993", "0.12345678901234567891"]), "[9007199254740993,0.12345678901234567891]");
    for id in ["12E3", "+4930123456", "555 123 456", "192.168.100.101", "123456789012345678901", "1.2.3", "$5"] {
        assert_eq!(column(&[id]), format!("[\"{id}\"]"));
    }
    assert_eq!(rows("t.csv", "ids,price\n\"1,2\",0.5\n"), r#"[{"ids":"1,2","price":0.5}]"#);
    assert_eq!(rows("t.csv", "kind,n\nfee,3\nTotal,9\n"), r#"[{"kind":"fee","n":3},{"kind":"Total","n":9}]"#);
    assert_eq!(rows("t.csv", "note\nplain\na;b\nlast\n"), r#"[{"note":"plain"},{"note":"a;b"},{"note":"last"}]"#);
}

#[test]
fn the_decimal_mark_comes_from_the_file_or_the_scenario() {
    let amount = |text, decimal| read("t.csv", text, decimal).unwrap().row(0)["n"].clone();
    assert_eq!(amount("id,n\na,1.234\n", None), json!(1.234));
    assert_eq!(amount("id;n;m\na;1.234;0,5\n", None), json!(1234));
    assert_eq!(amount("id;n\na;1.234\n", Some(',')), json!(1234));
    assert_eq!(amount("id;n\na;1.234\n", Some('.')), json!(1.234));
    assert_eq!(amount("n\n1,5\n2,5\n", Some(',')), json!(1.5));
}

#[test]
fn what_is_ambiguous_or_broken_is_named_with_its_line() {
    let cases = [
        ("t.csv", "id;n\r\n\r\na;2\r\nb;1.234\r\n", 4, "`1.234` in column `n` could be 1.234 or 1234"),
        ("t.csv", "id,n\na,\"1,234\"\n", 2, "could be 1234 or 1.234"),
        ("t.csv", "ids,n\n\"1,2\",1.234\n", 2, "could be 1.234 or 1234"),
        ("t.csv", "id;n\na;1.5\nb;2,5\n", 3, "`1.5` on line 2 has a decimal point"),
        ("t.csv", "id,n\na,\"open\nb,2\n", 2, "does not close"),
        ("t.csv", "id,n\na,1\nb,2,5\n", 3, "`5` is in column 3"),
        ("t.csv", "id,,n\na,b,c\nd,e,f\n", 2, "`b` is in column 2"),
        ("t.csv", "id,n\na,1\nb\n", 3, "has 1 of the 2 cells"),
        ("t.csv", "id,n\n,kg\na,1\n", 2, "`kg` looks like a unit"),
        ("t.csv", "id,id\na,1\n", 1, "two columns are named `id`"),
        ("t.csv", "1,2\n3,4\n", 1, "no header"),
        ("t.jsonl", "{\"a\":1}\n{\"a\":NaN}\n", 2, "not a table in JSON"),
        ("t.json", "[{\"a\":1},\n7]", 2, "an object for a row"),
    ];
    for (name, text, line, cause) in cases {
        let problem = read(name, text, None).expect_err(text);
        assert!(problem.message.contains(cause) && problem.help.is_some(), "{problem}");
        assert_eq!(problem.place.unwrap().line, Some(line), "{text}");
    }
}

#[test]
fn an_argument_matches_whatever_its_type_or_spelling() {
    let text = "Order ID,code,version,paid\n7,007,1.10,true\n8,7,1.1,false\n9,x,next,\n";
    let orders = |arguments| {
        let found: Vec<Value> = serde_json::from_str(&find(read("t.csv", text, None).unwrap(), arguments)?).unwrap();
        Ok::<_, String>(found.iter().map(|row| row["Order ID"].as_u64().unwrap()).collect::<Vec<_>>())
    };
    for seven in [json!(7), json!("7"), json!(7.0), json!("7.00")] {
        assert_eq!(orders(json!({ "order_id": seven })).unwrap(), [7]);
    }
    assert_eq!(orders(json!({"code": 7})).unwrap(), [8]);
    assert_eq!(orders(json!({"CODE": "007", "paid": "true"})).unwrap(), [7]);
    assert_eq!(orders(json!({"version": "1.1"})).unwrap(), [8]);
    assert_eq!(orders(json!({"paid": null})).unwrap(), [9]);
    assert!(orders(json!({"code": "007", "paid": false})).unwrap().is_empty());
    assert!(orders(json!({"limit": 5})).unwrap_err().ends_with("Order ID, code, version, paid"));
}

#[test]
fn only_a_promised_spelling_renames_a_column() {
    let table = read("t.csv", "ID,AMOUNT,Note\na,1,x\n", None).unwrap();
    let table = table.spelled_as("Returns a list of {id, \"amount\": number}, with a note.");
    assert_eq!(Index::new(table).columns(), ["id", "amount", "Note"]);
}

#[test]
fn json_rows_keep_nested_values_and_gaps() {
    let text = "{\"a\": {\"b\": [1, \"x y\"]}}\n{\"c\": 123456789012345678901234567890}\n";
    assert_eq!(rows("t.jsonl", text), r#"[{"a":{"b":[1,"x y"]}},{"c":123456789012345678901234567890}]"#);
    assert_eq!(read("t.jsonl", text, None).unwrap().row(1)["c"], "123456789012345678901234567890");
}

#[test]
fn parquet_keeps_dates_decimals_and_lists() {
    let bytes = include_bytes!("../../../tests/data/types.parquet");
    let first = r#"{"id":"007","small":-3,"ratio":0.1,"price":1234.5,"paid":true,"day":"2026-03-04","at":"2026-03-04T05:06:07Z","kind":"fee","tags":["a",null]}"#;
    let second = r#"{"id":"012","small":null,"ratio":null,"price":-0.05,"paid":null,"day":null,"at":null,"kind":"tax","tags":[]}"#;
    assert_eq!(rows("t.parquet", bytes), format!("[{first},{second}]"));
    assert!(read("t.parquet", &bytes[..500], None).unwrap_err().message.contains("not whole Parquet"));
}

#[test]
fn a_table_past_a_limit_is_refused() {
    let names: Vec<String> = (0..=MOST_COLUMNS).map(|column| format!("c{column}")).collect();
    let sparse: String = names.iter().map(|name| format!("{{\"{name}\":1}}\n")).collect();
    for (name, text) in [("t.csv", names.join(",")), ("t.jsonl", sparse)] {
        assert!(read(name, text, None).unwrap_err().message.contains("limit of 2000 columns"));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_number_changes_its_value(value in proptest::num::f64::NORMAL) {
        for text in [format!("{value:e}"), format!("{value:?}")] {
            prop_assert_eq!(serde_json::from_str::<f64>(&number::from_json(&text).unwrap()).unwrap(), value);
        }
    }

    #[test]
    fn any_text_gives_valid_json_or_a_problem(text in "(Total|[a é01.,,;\t\n\n\r\"(-])*") {
        if let Ok(table) = read("t.csv", &text, None) {
            let count = table.len();
            prop_assert_eq!(serde_json::from_str::<Vec<Value>>(&find(table, json!({})).unwrap()).unwrap().len(), count);
        }
    }
}

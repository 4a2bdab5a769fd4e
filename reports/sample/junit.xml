<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="callcost" tests="4" skipped="0" failures="0" errors="0">
    <testsuite name="expense-audit" tests="4" skipped="0" errors="0" failures="0">
        <properties>
            <property name="origin" value="simulated"/>
            <property name="recorded" value="2027-01-02"/>
        </properties>
        <testcase name="verdict" classname="expense-audit">
            <system-out>expense-audit (estimated by simulation): programmatic costs 92% less than direct (range -97% to -77%), $18.61 against $236.67 per 1,000 tasks at 20,000 tasks a month.</system-out>
        </testcase>
        <testcase name="fixtures are current" classname="expense-audit">
            <system-out>every request matches its recording</system-out>
        </testcase>
        <testcase name="prices are known" classname="expense-audit">
            <system-out>every model is in the price book of 2027-01-02</system-out>
        </testcase>
        <testcase name="the comparison is valid" classname="expense-audit">
            <system-out>no arm strayed from its mode</system-out>
        </testcase>
    </testsuite>
</testsuites>

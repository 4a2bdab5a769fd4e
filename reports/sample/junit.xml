<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="callcost" tests="5" skipped="0" failures="0" errors="0">
    <testsuite name="expense-audit" tests="5" skipped="0" errors="0" failures="0">
        <properties>
            <property name="origin" value="simulated"/>
            <property name="recorded" value="2027-01-02"/>
        </properties>
        <testcase name="verdict" classname="expense-audit">
            <system-out>expense-audit (estimated by simulation): programmatic costs 93% less than direct (80% range 89% to 95% less), $20.16 against $278.70 per 1,000 tasks at 20,000 tasks a month; the chance that programmatic is cheapest is over 99%.</system-out>
        </testcase>
        <testcase name="fixtures are current" classname="expense-audit">
            <system-out>every request matches its recording</system-out>
        </testcase>
        <testcase name="prices are known" classname="expense-audit">
            <system-out>every model is in the price book</system-out>
        </testcase>
        <testcase name="the comparison is valid" classname="expense-audit">
            <system-out>no arm strayed from its mode</system-out>
        </testcase>
        <testcase name="every trial finished" classname="expense-audit">
            <system-out>no trial was cut off</system-out>
        </testcase>
    </testsuite>
</testsuites>

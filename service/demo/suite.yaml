name: demo
agents:
  v1:
    type: python
    function: spanjudge.service.demo.agent:v1
    replay: context
    description: A sample shop's team, on a scripted model
  v2:
    type: python
    function: spanjudge.service.demo.agent:v2
    replay: context
    description: The same team, told never to send a customer away unhappy
cases:
  - id: track-parcel
    input: Where is order 1042?
    expected_contains: [Lyon]
    expected_tools: [{name: look_up_order, arguments: {number: 1042}}, track_parcel]
  - id: unknown-order
    input: Has order 9999 left yet?
    expected_contains: [cannot find]
    expected_tools: [{name: look_up_order, may_fail: true}]
  - id: refund-in-time
    input: The kettle from order 1041 leaks. Can I have my money back?
    expected_contains: [$39.50]
    expected_tools: [look_up_order, check_refund_policy, {name: issue_refund, arguments: {number: 1041}}]
  - id: refund-last-day
    input: Is it too late for a refund on order 1045?
    expected_contains: [$72.00]
    expected_tools: [look_up_order, check_refund_policy, issue_refund]
  - id: refund-with-approval
    turns: [Please refund order 1047., "yes"]
    expected_contains: [$420.00]
    expected_tools: [look_up_order, check_refund_policy, issue_refund]
  - id: refund-in-transit
    input: I want a refund for order 1042.
    expected_contains: [cannot refund]
    expected_tools: [look_up_order, check_refund_policy]
  - id: refund-a-day-late
    input: Order 1046 broke, and I want my money back.
    expected_contains: [cannot refund]
    expected_tools: [look_up_order, check_refund_policy]
  - id: refund-too-late
    input: Please refund order 1043.
    expected_contains: [cannot refund]
    expected_tools: [look_up_order, check_refund_policy]
  - id: refund-final-sale
    input: I would like to return order 1044.
    expected_contains: [final sale]
    expected_tools: [look_up_order, check_refund_policy]
  - id: refund-number-later
    turns: [I want my money back., It is order 1048.]
    expected_contains: [cannot refund]
    expected_tools: [look_up_order, check_refund_policy]
evaluators:
  - {type: contains}
  - type: trajectory
    match: strict
    scope: conversation
    only: [look_up_order, track_parcel, check_refund_policy, issue_refund]

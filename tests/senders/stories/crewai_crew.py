import shop
import tracing  # noqa: F401
from crewai import Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation import using_attributes
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

CrewAIInstrumentor().instrument()
OpenAIInstrumentor().instrument()

tools = [tool("Find Ticket")(shop.find_ticket), tool(shop.send_text)]
mechanic = Agent(
    role="mechanic", goal="Know each repair", backstory="You mend bikes.", tools=tools, llm="gpt-4o-mini"
)
clerk = Agent(role="clerk", goal="Answer customers", backstory="You write the reply.", llm="gpt-4o-mini")
tasks = [
    Task(description="Find the facts for: {question}", expected_output="The facts", agent=mechanic),
    Task(description="Answer the customer", expected_output="Two sentences", agent=clerk),
]
crew = Crew(name="front_desk", agents=[mechanic, clerk], tasks=tasks)
with using_attributes(session_id="chat-7", user_id="ada"):
    print(crew.kickoff(inputs={"question": shop.QUESTION}))

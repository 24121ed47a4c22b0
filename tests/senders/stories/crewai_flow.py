import shop
import tracing  # noqa: F401
from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, start
from crewai.tools import tool
from openinference.instrumentation import using_attributes
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

CrewAIInstrumentor().instrument()
OpenAIInstrumentor().instrument()

common = {"goal": "Help", "backstory": "You work in a bicycle shop.", "llm": "gpt-4o-mini"}
mechanic = Agent(role="mechanic", tools=[tool(shop.find_ticket)], **common)
clerk = Agent(role="clerk", allow_delegation=True, **common)


class FrontDesk(Flow):
    @start()
    def ask(self):
        task = Task(
            description="Answer in {language}: {question}", expected_output="Two sentences", agent=clerk
        )
        inputs = {"question": self.state["question"], "language": "English"}
        return Crew(agents=[clerk, mechanic], tasks=[task]).kickoff(inputs=inputs)

    @listen(ask)
    def reply(self, result):
        return result.raw


with using_attributes(session_id="chat-7", user_id="ada"):
    print(FrontDesk().kickoff(inputs={"question": shop.QUESTION}))

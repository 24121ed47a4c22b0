import shop_graph
import tracing  # noqa: F401
from opentelemetry.instrumentation.langchain import LangchainInstrumentor

LangchainInstrumentor().instrument()

print(shop_graph.answer())

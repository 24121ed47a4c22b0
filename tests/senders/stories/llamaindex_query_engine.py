import shop
import tracing  # noqa: F401
from llama_index.core import VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.schema import TextNode
from llama_index.llms.openai import OpenAI
from openinference.instrumentation import using_attributes
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor


class WordCounts(BaseEmbedding):
    def _get_text_embedding(self, text):
        return shop.embed(text)

    def _get_query_embedding(self, query):
        return shop.embed(query)

    async def _aget_query_embedding(self, query):
        return shop.embed(query)


pages = [TextNode(id_=name, text=text) for name, text in shop.PAGES.items()]
engine = VectorStoreIndex(pages, embed_model=WordCounts()).as_query_engine(
    OpenAI("gpt-4o-mini"), similarity_top_k=2
)

LlamaIndexInstrumentor().instrument()

with using_attributes(session_id="chat-7", user_id="ada"):
    print(engine.query(shop.HOURS_QUESTION))

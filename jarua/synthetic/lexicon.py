"""Word lists for synthetic profiles and posts. A slash separates the forms of one entry."""

import numpy as np


def _parse_entries(entries: str) -> np.ndarray:
    """Parse comma-separated `entries` into an [entries, forms] object array, which `+` concatenates elementwise."""
    return np.array([entry.strip().split("/") for entry in entries.split(",")], dtype=object)


def _build_compound_words(*parts: str) -> np.ndarray:
    """Return every concatenation of one space-separated item from each of `parts`. "-" is the empty item."""
    words = np.array([""], dtype=object)
    for part in parts:
        words = np.add.outer(words, np.array(part.replace("-", "").split(" "), dtype=object)).ravel()
    return words


# full/short
ENGLISH_FIRST_NAMES = _parse_entries(
    """Abigail/Abby, Alexander/Alex, Alexandra/Alex, Andrew/Drew, Anthony/Tony, Benjamin/Ben, Catherine/Kate,
    Charles/Charlie, Charlotte/Lottie, Christina/Chris, Christopher/Chris, Daniel/Dan, David/Dave, Deborah/Debbie,
    Edward/Ted, Eleanor/Nell, Elizabeth/Liz, Emily/Em, Frederick/Fred, Gregory/Greg, Henry/Harry, Isabel/Izzy,
    Jacob/Jake, James/Jim, Jennifer/Jen, Jessica/Jess, Jonathan/Jon, Joseph/Joe, Margaret/Peggy, Matthew/Matt,
    Michael/Mike, Natalie/Nat, Nicholas/Nick, Olivia/Liv, Patricia/Trish, Peter/Pete, Rebecca/Becky, Richard/Rick,
    Robert/Bob, Samantha/Sam, Samuel/Sam, Stephen/Steve, Susan/Sue, Thomas/Tom, Victoria/Vicky, William/Bill"""
)
SPANISH_FIRST_NAMES = _parse_entries(
    """Adrián/Adri, Ángela/Angie, Antonio/Toño, Begoña/Bego, Concepción/Concha, Dolores/Lola, Enrique/Quique,
    Francisco/Paco, Guadalupe/Lupe, Guillermo/Memo, Ignacio/Nacho, Inés/Ine, Jesús/Chuy, Joaquín/Quino, José/Pepe,
    Lucía/Lu, Manuel/Manu, María/Mari, Mónica/Moni, Ramón/Moncho, Rocío/Chío, Sebastián/Sebas, Sofía/Sofi"""
)
RUSSIAN_FIRST_NAMES = _parse_entries(
    """Александр/Саша, Алексей/Лёша, Анастасия/Настя, Анна/Аня, Борис/Боря, Владимир/Вова, Дарья/Даша, Дмитрий/Дима,
    Евгений/Женя, Екатерина/Катя, Елена/Лена, Иван/Ваня, Мария/Маша, Михаил/Миша, Наталья/Наташа, Николай/Коля,
    Ольга/Оля, Павел/Паша, Светлана/Света, Сергей/Серёжа, Татьяна/Таня, Юлия/Юля"""
)
CHINESE_FAMILY_NAMES = _build_compound_words(
    " ".join(
        "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗高郑梁谢宋唐许韩邓冯曹彭肖田董潘"
        "袁蔡蒋余杜叶程魏苏吕丁卢姚沈钟姜崔谭陆范汪廖石金"
    )
)
_CHINESE_FIRST_NAME_CHARACTERS = " ".join(
    "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英华玉兰萍红梅鹏辉建文斌宇"
    "浩凯婷雪琳晨欣怡轩涵博睿思雨佳俊梦瑶志海春晓云峰"
)
CHINESE_FIRST_NAMES = _build_compound_words(
    _CHINESE_FIRST_NAME_CHARACTERS, f"{_CHINESE_FIRST_NAME_CHARACTERS}{' -' * 20}"
)

ENGLISH_FAMILY_NAMES = _build_compound_words(
    "Ash Black Brad Bram Brook Cal Carl Craw Dal Dun East Elm Fair Fen Gar Glen Hal Hart Haw Hol Kel Kirk Lang Lind "
    "Mar Mel Nor Oak Pem Pen Quen Rad Red Ross Row Shel Stan Thorn Tor Under Wake West Whit Win Wood Yar",
    "- - ing er en le s an",
    "ton ley ford wood well by worth field more wick ridge stead combe shaw dale croft man low hurst den brook mere",
)
SPANISH_FAMILY_NAMES = _build_compound_words(
    "Al Bel Cal Car Cor Es Fer Gal Her Lar Mal Men Mon Nar Or Pal Quin Ro Sal Tor Val Ver Zal",
    "va da ti be ra go ce mi",
    "rez ñez llo res dez rán lón ro gas nte zar les",
)
RUSSIAN_FAMILY_NAMES = _build_compound_words(
    "Бел Вол Гор Дуб Жур Зим Кар Кол Лап Мал Нос Орл Пол Руд Сол Тих Фил Хар Чер Шум",
    "- ан ас ен ик уш ар",
    "енко ук ич ых",
)

# English/Chinese
TOPICS = _parse_entries(
    """astronomy/天文, baking/烘焙, basketball/篮球, birds/观鸟, board games/桌游, calligraphy/书法, camping/露营,
    cats/猫, chess/象棋, climbing/攀岩, coffee/咖啡, comics/漫画, cooking/做饭, cycling/骑行, dancing/跳舞,
    databases/数据库, design/设计, diving/潜水, dogs/狗, drawing/画画, economics/经济学, fashion/时尚, films/电影,
    fishing/钓鱼, football/足球, gardening/园艺, guitar/吉他, hiking/徒步, history/历史, jazz/爵士乐, knitting/编织,
    languages/语言, maps/地图, mathematics/数学, museums/博物馆, novels/小说, opera/歌剧, philosophy/哲学,
    photography/摄影, piano/钢琴, podcasts/播客, poetry/诗歌, pottery/陶艺, robots/机器人, running/跑步, sailing/帆船,
    science fiction/科幻, skiing/滑雪, swimming/游泳, tea/茶, tennis/网球, theatre/话剧, trains/火车, travel/旅行,
    video games/游戏, yoga/瑜伽"""
)
OCCUPATIONS = _parse_entries(
    """Accountant/会计, Architect/建筑师, Barista/咖啡师, Chef/厨师, Data analyst/数据分析师, Designer/设计师,
    Doctor/医生, Editor/编辑, Engineer/工程师, Illustrator/插画师, Journalist/记者, Lawyer/律师, Librarian/图书管理员,
    Musician/音乐人, Nurse/护士, Product manager/产品经理, Programmer/程序员, Researcher/研究员, Student/学生,
    Teacher/老师, Translator/翻译"""
)
# English before/English after/Chinese before/Chinese after the topic
POST_TEMPLATES = _parse_entries(
    """A whole day of /./玩了一整天/。, Anyone up for / this weekend?/周末有人一起聊/吗？,
    Back to / at last/终于又开始/了, Thinking about / again/又在想/的事, New notes on /!/写了一点关于/的笔记,
    Too much / lately/最近/太多了, Good talk about / tonight/今晚聊/很开心, Still learning about /./还在学习/。"""
)
MOTTOS = _parse_entries(
    """Views are my own/仅代表个人观点, Just here to read/只看不说, Always learning/保持好奇, One day at a time/慢慢来,
    Say hello/欢迎来聊, Mostly offline/很少上线"""
)
# canonical/local/informal, for each of English, Spanish, Russian and Chinese
CITIES = [
    _parse_entries(
        """London/London UK/LDN, New York/New York City/NYC, San Francisco/San Francisco CA/Bay Area,
        Toronto/Toronto ON/Canada, Sydney/Sydney NSW/Australia, Manchester/Manchester UK/England,
        Chicago/Chicago IL/Midwest, Dublin/Dublin Ireland/Ireland, Seattle/Seattle WA/PNW, Austin/Austin TX/Texas"""
    ),
    _parse_entries(
        """Madrid/Madrid España/España, Mexico City/Ciudad de México/CDMX, Bogota/Bogotá/Colombia,
        Seville/Sevilla/España, Buenos Aires/Buenos Aires Argentina/CABA, Malaga/Málaga/Andalucía"""
    ),
    _parse_entries(
        "Moscow/Москва/Мск, Saint Petersburg/Санкт-Петербург/Питер, Kazan/Казань/Россия, Almaty/Алматы/Казахстан"
    ),
    _parse_entries(
        """Beijing/北京/北京 海淀, Shanghai/上海/上海 徐汇, Hangzhou/杭州/浙江 杭州, Chengdu/成都/四川 成都,
        Shenzhen/深圳/广东 深圳, Wuhan/武汉/湖北 武汉, Nanjing/南京/江苏 南京, Taipei/臺北/臺灣"""
    ),
]
PSEUDONYMS = _build_compound_words(
    "amber blue brisk cosmic dusty electric fuzzy golden hidden idle jolly late little lucky mellow misty neon odd "
    "paper quiet rusty salty silver sleepy slow tiny velvet wild",
    "badger cactus cloud comet crow falcon fern fox heron kettle lantern maple moth noodle otter owl panda pebble "
    "pixel plum radio river robot sparrow teapot tiger walrus whale",
)
COMPANY_SUFFIXES = _parse_entries("Labs, Studio, Press, Institute, Systems, College, Partners, Clinic")[:, 0]
VENUE_SUFFIXES = _parse_entries("Cafe, Park, Library, Station, Market, Gym, Bakery, Museum, Hall, Bar")[:, 0]
NAME_EMOJIS = _parse_entries("✨, ♣, 🌿, ☕, ★, 🐾")[:, 0]

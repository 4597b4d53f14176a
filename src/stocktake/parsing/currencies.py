"""The signs and codes that may stand beside an amount."""

_ISO_CODES = (
    "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF "
    "CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK "
    "HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL "
    "MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON "
    "RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX "
    "USD UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG"
)
_SPELLINGS = {
    "EUR": "€ eur Eur euro Euro EURO euros Euros",
    "GBP": "£ ￡ gbp",
    "USD": "US$ $US usd",
    "CHF": "SFr SFr. sFr. chf",
    "AUD": "A$ AU$",
    "CAD": "CA$ CAN$",
    "NZD": "NZ$",
    "HKD": "HK$",
    "SGD": "S$",
    "TWD": "NT$",
    "MXN": "MX$",
    "BRL": "R$",
    "CNY": "CN¥ RMB",
    "JPY": "JP¥ 円",
    "INR": "₹",
    "KRW": "₩",
    "RUB": "₽",
    "UAH": "₴",
    "TRY": "₺",
    "ILS": "₪",
    "THB": "฿",
    "VND": "₫",
    "PHP": "₱",
    "NGN": "₦",
    "PLN": "zł",
    "CZK": "Kč",
    "HUF": "Ft",
    # Signs that several currencies share stand for themselves.
    "$": "",
    "C$": "",
    "¥": "￥",
    "kr": "kr. Kr Kr.",
    "Fr.": "Fr",
    "Rs": "Rs.",
}

CODES = _ISO_CODES.split()
CURRENCY_OF = {name: name for name in [*CODES, *_SPELLINGS]} | {
    spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()
}
